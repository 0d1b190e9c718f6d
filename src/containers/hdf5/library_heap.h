#pragma once

#include "containers/hdf5/row_cut.h"
#include "containers/hdf5/stored_array.h"

namespace batchmill::hdf5 {

/// Variable-length strings or sequences, read through `H5Dread`. It reads every value once to learn
/// the lengths.
ColumnPtr library_heap_column(std::shared_ptr<const StoredArray> array,
                              std::vector<std::string> members, RowCut cut, std::string origin);

}  // namespace batchmill::hdf5
