#include <cstring>

#include "codec/images/reader.h"

namespace batchmill::codec {
namespace {

constexpr int64_t kOrientationTag = 0x112;
constexpr int64_t kShort = 3;
constexpr int64_t kEntryBytes = 12;

}  // namespace

// The block is a TIFF file. Its first directory is a count, and then entries of a tag, a type,
// a count and a value.
int exif_orientation(Input exif) {
  if (exif.size() > 6 && std::memcmp(exif.data(), "Exif\0\0", 6) == 0) exif = exif.subspan(6);
  if (exif.size() < 8) return 1;
  const bool big_endian = exif[0] == std::byte{'M'};
  const auto number = [&](int64_t at, int64_t bytes) {
    int64_t value = 0;
    for (int64_t i = 0; i < bytes && at + bytes <= std::ssize(exif); ++i) {
      value = value << 8 | static_cast<int64_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const int64_t directory = number(4, 4);
  for (int64_t entry = 0; entry < number(directory, 2); ++entry) {
    const int64_t at = directory + 2 + entry * kEntryBytes;
    if (number(at, 2) != kOrientationTag) continue;
    const int64_t value = number(at + 8, number(at + 2, 2) == kShort ? 2 : 4);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

void set_upright(const std::byte* in, int64_t height, int64_t width, int64_t pixel, int orientation,
                 std::byte* out) {
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  // In stored pixels: the upright image's first, and the steps to its right and down.
  const int64_t first = (from_bottom ? (height - 1) * width : 0) + (from_right ? width - 1 : 0);
  int64_t across = from_right ? -1 : 1;
  int64_t down = from_bottom ? -width : width;
  if (transposes(orientation)) {
    std::swap(across, down);
    std::swap(height, width);
  }
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const std::byte* const source = in + (first + y * down + x * across) * pixel;
      for (int64_t i = 0; i < pixel; ++i) *out++ = source[i];
    }
  }
}

}  // namespace batchmill::codec
