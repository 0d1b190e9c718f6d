#pragma once

#include "dataset/composite_columns.h"

/// Columns that bring stored values into the form in which they are joined and handed out.
namespace batchmill {

/// The rows of a dense matrix as sparse ones, whose zeros are marked as ignored. A sparse column is
/// returned as it is.
ColumnPtr as_sparse(ColumnPtr matrix);

/// A sparse view of a matrix, in which its column i is column `map[i]` of `names`. Values of the
/// columns that are dropped stay in the decoded rows, as ignored entries.
ColumnPtr with_columns(const ColumnPtr& matrix, IndexMap map, Names names);

/// The same column, whose layout `note` adds to.
ColumnPtr noted_column(const ColumnPtr& column, std::function<void(Layout&)> note);

/// What `noted_column` has added at or below a column. Unlike its whole layout, that takes no read.
Layout noted_layout(const Column& column);

/// `values`, but missing where `mask` is not zero. Missing numbers are NaN, so bools become float32
/// and integers float64.
ColumnPtr nullable_column(ColumnPtr values, ColumnPtr mask);

/// `rows` copies of one dense row.
ColumnPtr repeated_column(Array row, int64_t rows, std::string origin);

/// `rows` missing values, which can be concatenated with a field like `like`.
ColumnPtr missing_column(const Field& like, int64_t rows, std::string origin);

}  // namespace batchmill
