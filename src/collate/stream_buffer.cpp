#include "collate/stream_buffer.h"

#include <algorithm>

#include "core/memory.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace batchmill {

StreamBuffer::StreamBuffer(int64_t row_bytes) : bytes_(heap().allocate(row_bytes)) {
  std::fill_n(data(), row_bytes, std::byte{0});
}

StreamBuffer::~StreamBuffer() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

bool StreamBuffer::pays([[maybe_unused]] int64_t rows, [[maybe_unused]] int64_t row_bytes) {
#ifdef __SSE2__
  return row_bytes >= 4 * kKiB && row_bytes <= 512 * kKiB && rows * row_bytes >= 8 * kMiB;
#else
  return false;
#endif
}

void StreamBuffer::flush(std::span<std::byte> out) {
  std::byte* const own = data();
  const auto move = [&](size_t begin, size_t end) {
    std::copy(own + begin, own + end, out.data() + begin);
    std::fill(own + begin, own + end, std::byte{0});
  };
  size_t at = std::min(out.size(), room_at(out.data()) % kLine);
  if (at > 0) move(0, at);
#ifdef __SSE2__
  for (; at + kLine <= out.size(); at += kLine) {
    auto* const from = reinterpret_cast<__m128i*>(own + at);
    auto* const to = reinterpret_cast<__m128i*>(out.data() + at);
    for (size_t i = 0; i < kLine / sizeof(__m128i); ++i) {
      _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
      _mm_storeu_si128(from + i, _mm_setzero_si128());
    }
  }
#endif
  if (at < out.size()) move(at, out.size());
}

}  // namespace batchmill
