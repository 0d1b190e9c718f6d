#include <algorithm>

#include "codec/codecs.h"

namespace batchmill::codec {
namespace {

// With the width known, the compiler turns this into vector interleaves.
template <int64_t kWidth>
void interleave(const std::byte* __restrict planes, int64_t count, std::byte* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t byte = 0; byte < kWidth; ++byte) out[i * kWidth + byte] = planes[byte * count + i];
  }
}

}  // namespace

void unshuffle(Input in, int64_t width, Output out) {
  const int64_t count = std::ssize(in) / width;
  if (width == 2) {
    interleave<2>(in.data(), count, out.data());
  } else if (width == 4) {
    interleave<4>(in.data(), count, out.data());
  } else if (width == 8) {
    interleave<8>(in.data(), count, out.data());
  } else if (count > 0) {
    for (int64_t byte = 0; byte < width; ++byte) {
      for (int64_t i = 0; i < count; ++i) out[i * width + byte] = in[byte * count + i];
    }
  }
  // Bytes that do not fill an item were left where they are.
  std::ranges::copy(in.subspan(count * width), out.begin() + count * width);
}

}  // namespace batchmill::codec
