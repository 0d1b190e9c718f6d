#pragma once

#include "dataset/composite_columns.h"
#include "dataset/table.h"

namespace batchmill {

/// Whether its rows are those of a matrix, dense or sparse.
bool has_columns(const Field& field);

/// Whether it is a matrix with a name for each column.
bool has_genes(const Field& field);

/// The field whose columns are "the genes" of a table: `X`, or else the first whose columns have
/// names. Null if there is none.
const NamedColumn* main_matrix(const Table& table);

/// That field's column, or else what `Table::genes` opens, or null.
ColumnPtr gene_axis(const Table& table);

/// Throws the ValueError for a table that has none.
[[noreturn]] void refuse_no_genes(const Table& table);

/// Whether it is the field that `gene_mask` adds beside a matrix.
bool is_gene_mask(std::string_view name, const Field& field);

}  // namespace batchmill
