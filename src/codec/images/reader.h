#pragma once

#include <memory>

#include "codec/codecs.h"
#include "core/rect.h"

namespace batchmill::codec {

/// What a pixel holds: one byte a channel, but for Grey16. In Cmyk, 0 is no ink.
enum class Colors : std::uint8_t { Grey, Grey16, Palette, GreyAlpha, Rgb, Rgba, Cmyk };

constexpr int64_t channels_in(Colors colors) {
  if (colors <= Colors::Palette) return 1;
  return colors == Colors::GreyAlpha ? 2 : colors == Colors::Rgb ? 3 : 4;
}

constexpr int64_t pixel_bytes(Colors colors) {
  return colors == Colors::Grey16 ? 2 : channels_in(colors);
}

/// One image in one format, with its header read. It throws Damage for bad bytes.
class ImageReader {
 public:
  virtual ~ImageReader() = default;

  /// Of the colours that its library can give, those that `wanted` is best made from.
  virtual Colors nearest(Colors wanted) const = 0;

  /// Writes at least `part` to its place in `out`, which has room for the whole image.
  virtual void read(Colors colors, const Rect& part, std::byte* out) = 0;

  /// The EXIF block, or nothing.
  virtual Input exif() = 0;

  int64_t height = 0;
  int64_t width = 0;
  Colors stored = Colors::Rgb;
};

std::unique_ptr<ImageReader> open_jpeg(Input bytes);
std::unique_ptr<ImageReader> open_png(Input bytes);
std::unique_ptr<ImageReader> open_webp(Input bytes);

/// Converts `count` pixels as Pillow does: to Grey, GreyAlpha, Rgb or Rgba, from Rgb, Rgba or Cmyk.
void convert_colors(const std::byte* in, Colors from, std::byte* out, Colors to, int64_t count);

/// The orientation in an EXIF block, from 1 to 8. It is 1 if there is none, or the block is broken.
int exif_orientation(Input exif);

/// Whether that orientation exchanges height and width.
constexpr bool transposes(int orientation) { return orientation > 4; }

/// Turns and mirrors a stored image, so that it is upright.
void set_upright(const std::byte* in, int64_t height, int64_t width, int64_t pixel, int orientation,
                 std::byte* out);

}  // namespace batchmill::codec
