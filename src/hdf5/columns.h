#pragma once

#include "hdf5/dense_column.h"

namespace batchmill::hdf5 {

/// Why a leaf of this type cannot be a column; empty if it can.
std::string type_problem(const Type& leaf);

/// The column for a dataset, or for one member of a compound one, whatever its type. Throws
/// FormatError for a type that has no column form.
ColumnPtr column_of(const Node& node, Selection selection = {});

}  // namespace batchmill::hdf5
