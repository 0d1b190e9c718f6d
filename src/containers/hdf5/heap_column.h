#pragma once

#include "containers/hdf5/stored_array.h"
#include "core/column.h"

namespace batchmill::hdf5 {

/// The field for variable-length values of which each row has an array of the shape `row`.
Field variable_field(const Leaf& leaf, Shape row);

/// Variable-length strings or sequences, read from the global heap outside the library's lock. The
/// last axis of `records` is the bytes that stand for each one in `array`.
ColumnPtr heap_column(const StoredArray& array, const Leaf& leaf, const ColumnPtr& records);

}  // namespace batchmill::hdf5
