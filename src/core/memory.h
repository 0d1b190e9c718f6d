#pragma once

#include <map>
#include <memory>

#include "core/base.h"
#include "core/sync.h"

namespace batchmill {

/// Hands out 64-byte aligned buffers whose contents are not set.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual Buffer allocate(int64_t bytes) = 0;
  Array array(DType dtype, Shape shape);
};

/// Large buffers are mapped directly: malloc would keep them after release, outside any budget.
inline constexpr int64_t kMappedBytes = 128 * kKiB;

/// Fresh memory that goes back to the system when released.
Allocator& heap();

/// Reuses released buffers, because touching fresh pages costs more than filling them.
class BufferPool final : public Allocator, public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(int64_t most_idle_bytes) : most_idle_bytes_(most_idle_bytes) {}

  /// The pool must be owned by a shared_ptr. Buffers may outlive it.
  Buffer allocate(int64_t bytes) override;

  /// Frees idle buffers until at most `bytes` of them are left.
  void trim(int64_t bytes);

 private:
  void put_back(Buffer buffer, int64_t capacity);

  const int64_t most_idle_bytes_;
  Mutex mutex_;
  std::multimap<int64_t, Buffer> idle_;
  int64_t idle_bytes_ = 0;
};

/// Carves one reusable slab into buffers. One thread uses it at a time.
class Arena final : public Allocator {
 public:
  /// Starts again with room for `bytes`; no earlier buffer may still be in use. The slab grows
  /// with some headroom, but not past `most`.
  void reset(int64_t bytes, int64_t most);

  /// What does not fit comes from the heap.
  Buffer allocate(int64_t bytes) override;

 private:
  Buffer slab_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;
};

/// A work area that only grows.
class WorkBuffer {
 public:
  /// Earlier contents may be lost.
  std::span<std::byte> take(int64_t bytes);

 private:
  Buffer data_;
  int64_t capacity_ = -1;
};

}  // namespace batchmill
