#pragma once

#include <vector>

#include "chunked/stored_array.h"

namespace batchmill::chunked {

/// The items of a stored array that make up the rows of one dense column.
struct View {
  /// One for each axis of the array. That of `row_axis` is not used.
  std::vector<AxisRange> ranges;
  size_t row_axis = 0;
  /// The bytes of an element, and where in it the column's numbers lie.
  int64_t element_bytes = 0;
  Leaf leaf;
};

/// Moves a view's part of one chunk into a Target, for any rows of that chunk.
class TileCopy {
 public:
  /// With `one_element`, the source is a single element that stands for the whole chunk.
  TileCopy(const View& view, const Shape& chunk, const Shape& origin, bool one_element = false);

  /// Whether the view wants nothing from this chunk.
  bool empty() const { return empty_; }

  /// The bytes of the chunk that hold what is wanted of `count` rows from its row `row`.
  int64_t begin(int64_t row) const { return first_byte_ + row * row_.source_step; }
  int64_t end(int64_t row, int64_t count) const { return begin(row + count - 1) + row_span_; }

  /// Where those bytes can be put as they are, or null if they need `copy`.
  std::byte* destination(int64_t count, int64_t slot, const Target& target) const;

  /// `first` points at the byte `begin(row)`.
  void copy(const std::byte* first, int64_t count, int64_t slot, const Target& target) const;

 private:
  struct Axis {
    int64_t count;
    /// In bytes.
    int64_t source_step;
    /// In items.
    int64_t target_step;
  };

  bool rows_adjoin() const;
  void copy_small_tiles(const std::byte* source, int64_t rows, std::byte* out) const;
  void copy_axes(const std::byte* source, int64_t item, const Axis& axis, size_t next,
                 const Target& target) const;
  void copy_line(const std::byte* source, int64_t item, const Axis& axis,
                 const Target& target) const;
  void put_run(const std::byte* source, int64_t item, int64_t count, const Target& target) const;

  DType dtype_;
  int64_t item_bytes_;
  bool swapped_;
  bool empty_ = false;
  int64_t first_byte_ = 0;
  int64_t first_item_ = 0;
  int64_t row_span_ = 0;
  Axis row_{};
  /// Outermost first. Below the last, `run_` items adjoin in both the source and the target.
  std::vector<Axis> axes_;
  int64_t run_ = 1;
};

}  // namespace batchmill::chunked
