#pragma once

#include "core/column.h"
#include "hdf5/stored_array.h"

namespace batchmill::hdf5 {

/// Variable-length strings, read through `H5Dread`.
ColumnPtr library_strings(std::shared_ptr<const StoredArray> array,
                          std::vector<std::string> members);

}  // namespace batchmill::hdf5
