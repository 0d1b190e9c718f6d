#include "engine/row_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace batchmill {
namespace {

constexpr int64_t kMostSlabs = 48;

// A page wastes half a record at its end, and a slab half a page. With too few pages for that to be
// small, each record is allocated by itself.
int64_t page_size(int64_t capacity, int64_t record_bytes) {
  const int64_t bytes = std::max(capacity / (16 * kMostSlabs), 12 * record_bytes);
  return bytes <= capacity / 256 ? bytes : 0;
}

std::byte* pop(std::vector<std::byte*>& pages) {
  std::byte* const page = pages.back();
  pages.pop_back();
  return page;
}

// Gives the system's own pages within these bytes back to it.
void give_back(void* begin, size_t bytes) {
  const auto unit = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(unit, unit, begin, bytes)) madvise(begin, bytes - bytes % unit, MADV_DONTNEED);
}

// malloc would keep a third as much again in the gaps between records as large as a JPEG. So these
// ask for enough to be mapped, of which the system backs only what is written.
Buffer loose_buffer(int64_t bytes) {
  return heap().allocate(bytes < kMappedBytes / 4 ? bytes : std::max(bytes, kMappedBytes));
}

}  // namespace

RowPool::RowPool(int64_t capacity, int64_t record_bytes)
    : capacity_(capacity),
      page_bytes_(page_size(capacity, record_bytes)),
      pages_(heap().allocate(page_bytes_ > 0 ? capacity : 0)) {}

std::byte* RowPool::take_page() {
  if (!idle_pages_.empty()) return pop(idle_pages_);
  if (backed_bytes_ + page_bytes_ > capacity_) return nullptr;
  backed_bytes_ += page_bytes_;
  if (!returned_pages_.empty()) return pop(returned_pages_);
  return pages_.get() + std::exchange(touched_bytes_, touched_bytes_ + page_bytes_);
}

std::byte* RowPool::allocate(int64_t number, int64_t bytes, int64_t limit) {
  const std::lock_guard lock(mutex_);
  Slab& slab = slabs_[number];
  if (bytes > slab.room && bytes <= page_bytes_ && in_use() + page_bytes_ <= limit) {
    if (std::byte* const page = take_page()) {
      slab.pages.push_back(page);
      slab.room = page_bytes_;
    }
  }
  if (bytes <= slab.room && !slab.pages.empty()) {
    return slab.pages.back() + page_bytes_ - std::exchange(slab.room, slab.room - bytes);
  }
  if (in_use() + bytes > limit) return nullptr;
  for (; backed_bytes_ + bytes > capacity_ && !idle_pages_.empty(); backed_bytes_ -= page_bytes_) {
    give_back(returned_pages_.emplace_back(pop(idle_pages_)), page_bytes_);
  }
  std::byte* const record = slab.loose.emplace_back(loose_buffer(bytes)).get();
  slab.loose_bytes += bytes;
  backed_bytes_ += bytes;
  return record;
}

void RowPool::free_before(int64_t number) {
  const std::lock_guard lock(mutex_);
  while (!slabs_.empty() && slabs_.begin()->first < number) {
    const Slab& slab = slabs_.begin()->second;
    idle_pages_.insert(idle_pages_.end(), slab.pages.begin(), slab.pages.end());
    backed_bytes_ -= slab.loose_bytes;
    slabs_.erase(slabs_.begin());
  }
}

int64_t RowPool::used() const {
  const std::lock_guard lock(mutex_);
  return in_use();
}

int64_t RowPool::useful_slabs() const {
  return page_bytes_ > 0 ? std::min(kMostSlabs, capacity_ / page_bytes_ / 12) : kMostSlabs;
}

}  // namespace batchmill
