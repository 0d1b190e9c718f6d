#pragma once

#include <vector>

#include "core/column.h"

/// Columns for values that belong to a whole file or episode.
namespace batchmill {

/// One row that holds all rows of a dense or string column, along a new first axis.
ColumnPtr whole_column(ColumnPtr column);

/// Row i of `values` stands in each row up to `ends[i]`, which is exclusive and increases.
ColumnPtr stretched_column(ColumnPtr values, std::vector<int64_t> ends);

}  // namespace batchmill
