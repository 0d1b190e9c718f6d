#pragma once

#include <vector>

#include "dataset/table.h"

namespace batchmill {

/// A view of these rows, which are in range. Its segments are the stretches that stay inside one
/// segment of `table`.
Table take_rows(const Table& table, std::vector<int64_t> rows);

/// A view of rows [begin, end), which needs no memory for each row.
Table slice_rows(const Table& table, int64_t begin, int64_t end);

}  // namespace batchmill
