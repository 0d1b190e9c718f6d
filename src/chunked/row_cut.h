#pragma once

#include <vector>

#include "chunked/stored_array.h"

namespace batchmill {

/// What to keep of each row, with its bounds settled.
struct RowCut {
  /// The shape of a whole row, and a range for each of its axes. Steps may be negative here.
  Shape whole;
  std::vector<AxisRange> ranges;
  /// The shape of what is kept, which lacks the axes that were indexed.
  Shape shape;

  /// What the selection's `slices` keep. Throws IndexError or ValueError.
  static RowCut of(const StoredArray& array, const Selection& selection);

  /// Leaves the first `axes` axes to a reader that takes ascending ranges: returns those, and goes
  /// on as the cut of the rows that it gives.
  std::vector<AxisRange> delegate(size_t axes);

  Identity identity() const { return Identity::of("cut", whole, identity_of(ranges)); }

  /// Calls `visit` with the position in a whole row of each item that is kept, in order.
  template <class Visitor>
  void visit_items(const Visitor& visit, size_t axis = 0, int64_t first = 0) const {
    if (axis == ranges.size()) return visit(first);
    const AxisRange& range = ranges[axis];
    for (int64_t i = 0; i < range.count; ++i) {
      visit_items(visit, axis + 1, first * whole[axis] + range.start + i * range.step);
    }
  }
};

/// Cuts the rows of a dense column in memory. Axes past those of the cut are kept whole.
ColumnPtr cut_column(const ColumnPtr& column, RowCut cut);

}  // namespace batchmill
