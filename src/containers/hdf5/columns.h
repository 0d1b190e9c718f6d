#pragma once

#include <span>

#include "batchmill/open.h"
#include "containers/hdf5/dense_column.h"

namespace batchmill::hdf5 {

/// Why the leaf at `members`, or this slice of its rows, cannot be a column; empty if it can.
std::string column_problem(const StoredArray& array, const std::vector<std::string>& members = {},
                           std::span<const AxisSlice> slices = {});

/// The column for a dataset, or for one member of a compound one, whatever its type. `slices` cut
/// each row, in place of `selection.ranges`. Throws FormatError for a type with no column form.
ColumnPtr column_of(const Node& node, Selection selection = {},
                    std::span<const AxisSlice> slices = {});

}  // namespace batchmill::hdf5
