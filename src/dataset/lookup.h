#pragma once

#include <vector>

#include "core/column.h"

namespace batchmill {

/// A column whose row i is row `rows[i]` of `values`, or missing where that is -1. Unlike a view of
/// rows, it is for a small table whose order means nothing to the result's.
ColumnPtr lookup_column(ColumnPtr values, std::shared_ptr<const std::vector<int64_t>> rows);

}  // namespace batchmill
