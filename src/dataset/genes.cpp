#include "dataset/genes.h"

#include "core/text.h"

namespace batchmill {

bool has_columns(const Field& field) {
  return (field.kind == Kind::Dense || field.kind == Kind::Sparse) && field.shape.size() == 1;
}

bool has_genes(const Field& field) { return field.columns && has_columns(field); }

const NamedColumn* main_matrix(const Table& table) {
  const NamedColumn* first = nullptr;
  for (const NamedColumn& one : table.columns) {
    const Field& field = one.column->field();
    if (!has_columns(field)) continue;
    if (one.name == "X") return &one;
    if (!first && field.columns && !is_gene_mask(one.name, field)) first = &one;
  }
  return first;
}

ColumnPtr gene_axis(const Table& table) {
  if (const NamedColumn* matrix = main_matrix(table)) return matrix->column;
  return table.genes ? table.genes() : nullptr;
}

void refuse_no_genes(const Table& table) {
  fail<ValueError>("no field has genes; the fields are {}", join(table.names()));
}

bool is_gene_mask(std::string_view name, const Field& field) {
  return name.ends_with("_measured") && field.kind == Kind::Dense && field.dtype == DType::Bool;
}

}  // namespace batchmill
