#pragma once

#include <span>

#include "core/base.h"

namespace batchmill {

/// A row of zeros, whose contents are written to memory without passing through the cache.
/// An ordinary store first reads its cache line, which doubles the traffic of a large batch.
class StreamBuffer {
 public:
  explicit StreamBuffer(int64_t row_bytes);
  StreamBuffer(const StreamBuffer&) = delete;
  StreamBuffer& operator=(const StreamBuffer&) = delete;

  /// Other threads see what was flushed only after this.
  ~StreamBuffer();

  /// Whether such a batch would not stay in the cache although a row would, and this processor has
  /// a way round it.
  static bool pays(int64_t rows, int64_t row_bytes);

  /// The size of a piece that starts at `out`, stays in the fastest cache and ends on a line's
  /// edge.
  static size_t room_at(const void* out) {
    return kBytes - reinterpret_cast<std::uintptr_t>(out) % kLine;
  }

  std::byte* data() { return bytes_.get(); }

  /// Moves its first bytes to `out`, and leaves zeros.
  void flush(std::span<std::byte> out);

 private:
  static constexpr size_t kLine = 64;
  static constexpr size_t kBytes = 4096;

  Buffer bytes_;
};

}  // namespace batchmill
