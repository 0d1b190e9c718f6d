#pragma once

#include <span>
#include <string>

#include "core/column.h"

namespace batchmill {

/// Sparse rows in memory, from entries in any order: `values[i]` lies at `rows[i]`, `columns[i]`.
/// The caller vouches for `height`. Throws FormatError for an entry outside the matrix.
ColumnPtr column_of_entries(const std::string& origin, int64_t height, int64_t width,
                            std::span<const std::int32_t> rows,
                            std::span<const std::int32_t> columns, const Array& values);

}  // namespace batchmill
