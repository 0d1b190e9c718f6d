#pragma once

#include "dataset/composite_columns.h"
#include "dataset/table.h"

namespace batchmill {

/// The field whose columns are "the genes" of a table: `X`, or else the first whose columns have
/// names. Null if there is none.
const NamedColumn* main_matrix(const Table& table);

/// Whether it is the field that `gene_mask` adds beside a matrix.
bool is_gene_mask(std::string_view name, const Field& field);

}  // namespace batchmill
