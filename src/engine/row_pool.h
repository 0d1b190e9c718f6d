#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "core/memory.h"

namespace batchmill {

/// Room for the records of rows that wait for their batch. Rows that leave at about the same time
/// share a *slab*, a list of pages that is freed whole. It is safe to share.
class RowPool {
 public:
  /// `record_bytes` is the usual size of a record.
  RowPool(int64_t capacity, int64_t record_bytes);

  /// Room for a record in a slab, or null if the pool would then hold more than `limit` bytes. A
  /// limit past the capacity is met from the heap.
  std::byte* allocate(int64_t slab, int64_t bytes, int64_t limit);

  /// Frees all slabs before this one.
  void free_before(int64_t slab);

  int64_t capacity() const { return capacity_; }
  int64_t used() const;

  /// How many slabs can be open at once before their half-filled pages matter.
  int64_t useful_slabs() const;

 private:
  struct Slab {
    std::vector<std::byte*> pages;
    /// Of the last page.
    int64_t room = 0;
    /// Records that no page could take.
    std::vector<Buffer> loose;
    int64_t loose_bytes = 0;
  };

  std::byte* take_page();
  int64_t in_use() const { return backed_bytes_ - std::ssize(idle_pages_) * page_bytes_; }

  const int64_t capacity_;
  const int64_t page_bytes_;
  /// The system backs it only as far as it was touched.
  const Buffer pages_;
  mutable std::mutex mutex_;
  std::map<int64_t, Slab> slabs_;
  /// Free pages that the system still backs, and those that made way for loose records.
  std::vector<std::byte*> idle_pages_;
  std::vector<std::byte*> returned_pages_;
  int64_t touched_bytes_ = 0;
  /// Pages that are in use or idle, and loose records.
  int64_t backed_bytes_ = 0;
};

}  // namespace batchmill
