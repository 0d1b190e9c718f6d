#pragma once

#include <algorithm>

#include "core/extents.h"

namespace batchmill {

/// How long a ragged row that is made from a sparse or dense one can be, from metadata alone.
struct LengthBound {
  /// A sparse row gives at most this many elements more than it stores.
  int64_t added = 0;
  int64_t most = 0;

  /// For the rows that are made from `rows` rows of `source`.
  Extent of(const Field& source, int64_t rows, Extent stored) const {
    if (source.kind == Kind::Dense) return {rows * most, most};
    return {std::min(stored.elements + rows * added, rows * most),
            std::min(stored.longest + added, most)};
  }
};

/// A column to plan with and never to read: its `lengths` are the bounds for the rows of `source`.
ColumnPtr bounded_lengths(const ColumnPtr& source, LengthBound bound);

}  // namespace batchmill
