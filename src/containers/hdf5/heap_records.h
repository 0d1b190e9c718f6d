#pragma once

#include <vector>

#include "containers/hdf5/global_heap.h"
#include "core/column.h"

namespace batchmill::hdf5 {

/// The length and place of each variable-length value of a column. They are read and checked on
/// first use, a page of rows at a time, and then kept in 12 bytes each.
class HeapRecords {
 public:
  /// The values of consecutive rows, in order.
  struct Page {
    std::vector<std::uint32_t> lengths;
    /// Zero for an empty value.
    std::vector<uint64_t> places;
  };
  static int64_t address_of(uint64_t place) { return static_cast<int64_t>(place >> kIndexBits); }
  static size_t index_of(uint64_t place) { return place & ((1U << kIndexBits) - 1); }

  /// The last axis of `stored` is the bytes of a record. Lengths count `element_bytes` each.
  HeapRecords(ColumnPtr stored, int64_t element_bytes, int64_t heap_base, int64_t file_bytes);

  const Column& stored() const { return *stored_; }
  int64_t per_row() const { return per_row_; }
  int64_t page_rows() const { return int64_t{1} << page_bits_; }

  /// The page that holds a row, and the row's first value in it.
  const Page& page_of(int64_t row) const;
  int64_t first_of(int64_t row) const { return (row & (page_rows() - 1)) * per_row_; }

  /// The mean rows in one heap collection, judged by the first page.
  double collection_rows() const;

 private:
  static constexpr int kIndexBits = 16;

  Page load(int64_t first_row) const;

  ColumnPtr stored_;
  int64_t element_bytes_;
  int64_t heap_base_;
  int64_t file_bytes_;
  int64_t per_row_;
  int page_bits_;
  std::vector<Lazy<Page>> pages_;
  Lazy<double> collection_rows_;
};

}  // namespace batchmill::hdf5
