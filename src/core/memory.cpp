#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

namespace batchmill {
namespace {

constexpr int64_t kAlignment = 64;

class Heap final : public Allocator {
 public:
  Buffer allocate(int64_t bytes) override {
    if (bytes < kMappedBytes) {
      void* data = std::aligned_alloc(kAlignment, round_up(bytes + 1, kAlignment));
      if (!data) throw std::bad_alloc();
      return {static_cast<std::byte*>(data), [](std::byte* p) { std::free(p); }};
    }
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * kMiB) madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return {static_cast<std::byte*>(data), [bytes](std::byte* p) { munmap(p, bytes); }};
  }
};

}  // namespace

Array Allocator::array(DType dtype, Shape shape) {
  Buffer data = allocate(product(Shape{product(shape), item_size(dtype)}));
  return {dtype, std::move(shape), std::move(data)};
}

Allocator& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

Buffer BufferPool::allocate(int64_t bytes) {
  if (bytes < kMappedBytes) return heap().allocate(bytes);
  // Sixteen sizes for each power of two let batches of nearly the same size share buffers.
  int64_t capacity = round_up(bytes, static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 16));
  Buffer buffer;
  {
    const std::lock_guard lock(mutex_);
    const auto fit = idle_.lower_bound(capacity);
    if (fit != idle_.end() && fit->first <= capacity + capacity / 4) {
      capacity = fit->first;
      buffer = std::move(fit->second);
      idle_bytes_ -= capacity;
      idle_.erase(fit);
    }
  }
  if (!buffer) buffer = heap().allocate(capacity);
  std::byte* data = buffer.get();
  return {data,
          [pool = weak_from_this(), buffer = std::move(buffer), capacity](std::byte*) mutable {
            if (const auto alive = pool.lock()) alive->put_back(std::move(buffer), capacity);
          }};
}

void BufferPool::put_back(Buffer buffer, int64_t capacity) {
  {
    const std::lock_guard lock(mutex_);
    idle_.emplace(capacity, std::move(buffer));
    idle_bytes_ += capacity;
  }
  trim(most_idle_bytes_);
}

void BufferPool::trim(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty() && idle_bytes_ > bytes) {
    idle_bytes_ -= idle_.begin()->first;
    idle_.erase(idle_.begin());
  }
}

void Arena::reset(int64_t bytes, int64_t most) {
  used_ = 0;
  if (bytes <= capacity_) return;
  slab_.reset();
  capacity_ = 0;
  const int64_t wanted = std::max(bytes, std::min(most, bytes + bytes / 4));
  slab_ = heap().allocate(wanted);
  capacity_ = wanted;
}

Buffer Arena::allocate(int64_t bytes) {
  if (!slab_ || bytes > capacity_ - used_) return heap().allocate(bytes);
  Buffer buffer(slab_, slab_.get() + used_);
  used_ += round_up(bytes, kAlignment);
  return buffer;
}

std::span<std::byte> WorkBuffer::take(int64_t bytes) {
  if (bytes > capacity_) {
    data_.reset();
    capacity_ = -1;
    data_ = heap().allocate(bytes + bytes / 16);
    capacity_ = bytes + bytes / 16;
  }
  return {data_.get(), static_cast<size_t>(bytes)};
}

}  // namespace batchmill
