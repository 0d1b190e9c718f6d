#pragma once

#include <array>
#include <span>

#include "core/base.h"

namespace batchmill {

/// A small buffer of zeros, whose contents are written to memory without passing through the cache.
/// An ordinary store first reads its cache line, which doubles the traffic of a large batch.
class StreamBuffer {
 public:
  StreamBuffer() = default;
  StreamBuffer(const StreamBuffer&) = delete;
  StreamBuffer& operator=(const StreamBuffer&) = delete;

  /// Other threads see what was flushed only after this.
  ~StreamBuffer();

  /// Whether such a batch would not stay in the cache, and this processor has a way round it.
  static bool pays(int64_t rows, int64_t row_bytes);

  /// The most bytes to flush to `out` at once. They end on the edge of a cache line.
  static size_t room_at(const void* out) {
    return kBytes - reinterpret_cast<std::uintptr_t>(out) % kLine;
  }

  std::byte* data() { return bytes_.data(); }

  /// Moves its first bytes to `out`, and leaves zeros.
  void flush(std::span<std::byte> out);

 private:
  static constexpr size_t kLine = 64;
  static constexpr size_t kBytes = 4096;

  alignas(kLine) std::array<std::byte, kBytes> bytes_{};
};

}  // namespace batchmill
