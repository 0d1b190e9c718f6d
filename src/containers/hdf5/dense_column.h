#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "containers/hdf5/stored_array.h"
#include "containers/hdf5/tile_copy.h"
#include "core/column.h"

namespace batchmill::hdf5 {

/// Which part of a stored array a column shows.
struct Selection {
  /// The path through compound members to the values; empty for the whole element.
  std::vector<std::string> members;
  /// The axis that counts rows. The others make up a row, in their order.
  size_t row_axis = 0;
  /// What to keep of each axis, within its bounds; empty keeps all.
  std::vector<AxisRange> ranges;
};

/// A column of numbers. Any other leaf comes as its bytes in the file, along one more axis; for a
/// leaf that uses the heap, that needs an array that can be read directly.
ColumnPtr dense_column(std::shared_ptr<const StoredArray> array, Selection selection = {});

}  // namespace batchmill::hdf5
