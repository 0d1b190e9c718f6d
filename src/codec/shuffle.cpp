#include <algorithm>

#include "codec/codecs.h"
#include "core/cloned.h"

namespace batchmill::codec {
namespace {

// With the width known, the compiler turns this into vector interleaves.
template <int64_t kWidth>
BATCHMILL_INLINED void interleave(const std::byte* __restrict planes, int64_t count,
                                  std::byte* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t byte = 0; byte < kWidth; ++byte) out[i * kWidth + byte] = planes[byte * count + i];
  }
}

BATCHMILL_CLONED void interleave_any(const std::byte* planes, int64_t width, int64_t count,
                                     std::byte* out) {
  if (width == 2) return interleave<2>(planes, count, out);
  if (width == 3) return interleave<3>(planes, count, out);
  if (width == 4) return interleave<4>(planes, count, out);
  if (width == 8) return interleave<8>(planes, count, out);
  for (int64_t byte = 0; count > 0 && byte < width; ++byte) {
    for (int64_t i = 0; i < count; ++i) out[i * width + byte] = planes[byte * count + i];
  }
}

}  // namespace

void unshuffle(Input in, int64_t width, Output out) {
  const int64_t count = std::ssize(in) / width;
  interleave_any(in.data(), width, count, out.data());
  // Bytes that do not fill an item were left where they are.
  std::ranges::copy(in.subspan(count * width), out.begin() + count * width);
}

}  // namespace batchmill::codec
