#include "engine/row_pool.h"

#include <algorithm>

namespace batchmill {
namespace {

constexpr int64_t kMostSlabs = 48;

// A page wastes half a record at its end, and a slab half a page. With too few pages for that to be
// small, each record is allocated by itself.
int64_t page_size(int64_t capacity, int64_t record_bytes) {
  const int64_t bytes = std::max(capacity / (16 * kMostSlabs), 12 * record_bytes);
  return bytes <= capacity / 256 ? bytes : 0;
}

}  // namespace

RowPool::RowPool(int64_t capacity, int64_t record_bytes)
    : capacity_(capacity),
      page_bytes_(page_size(capacity, record_bytes)),
      pages_(heap().allocate(page_bytes_ > 0 ? capacity : 0)) {}

std::byte* RowPool::take_page() {
  if (!free_pages_.empty()) {
    std::byte* const page = free_pages_.back();
    free_pages_.pop_back();
    return page;
  }
  if (touched_bytes_ + loose_bytes_ + page_bytes_ > capacity_) return nullptr;
  return pages_.get() + std::exchange(touched_bytes_, touched_bytes_ + page_bytes_);
}

std::byte* RowPool::allocate(int64_t number, int64_t bytes, int64_t limit) {
  const std::lock_guard lock(mutex_);
  Slab& slab = slabs_[number];
  const int64_t idle = std::ssize(free_pages_) * page_bytes_;
  const int64_t held = touched_bytes_ + loose_bytes_;
  if (bytes > slab.room && bytes <= page_bytes_ && held - idle + page_bytes_ <= limit) {
    if (std::byte* const page = take_page()) {
      slab.pages.push_back(page);
      slab.room = page_bytes_;
    }
  }
  if (bytes <= slab.room && !slab.pages.empty()) {
    return slab.pages.back() + page_bytes_ - std::exchange(slab.room, slab.room - bytes);
  }
  // Idle pages count here, since the system still backs them.
  if (held + bytes > limit) return nullptr;
  std::byte* const record = slab.loose.emplace_back(heap().allocate(bytes)).get();
  slab.loose_bytes += bytes;
  loose_bytes_ += bytes;
  return record;
}

void RowPool::free_before(int64_t number) {
  const std::lock_guard lock(mutex_);
  while (!slabs_.empty() && slabs_.begin()->first < number) {
    const Slab& slab = slabs_.begin()->second;
    free_pages_.insert(free_pages_.end(), slab.pages.begin(), slab.pages.end());
    loose_bytes_ -= slab.loose_bytes;
    slabs_.erase(slabs_.begin());
  }
}

int64_t RowPool::used() const {
  const std::lock_guard lock(mutex_);
  return touched_bytes_ + loose_bytes_ - std::ssize(free_pages_) * page_bytes_;
}

int64_t RowPool::useful_slabs() const {
  return page_bytes_ > 0 ? std::min(kMostSlabs, capacity_ / page_bytes_ / 12) : kMostSlabs;
}

}  // namespace batchmill
