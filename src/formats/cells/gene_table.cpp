#include "formats/cells/gene_table.h"

#include "core/host.h"
#include "core/text.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"

namespace batchmill::cells {

Table gene_table(const Entries& properties, const std::string& index_name) {
  Table table;
  std::vector<std::string> left_out;
  for (const Entry& entry : properties) {
    if (!entry.listed) continue;
    try {
      if (ColumnPtr column = entry.open().column) table.columns.push_back({entry.name, column});
    } catch (const Unsupported& error) {
      left_out.emplace_back(error.what());
    }
  }
  if (!left_out.empty()) warn("left out " + join(left_out, "; ", 3));
  table.row_names = [index_name] {
    return index_named(memory_column(Strings::copy_of({}), index_name), index_name);
  };
  return table;
}

ColumnPtr index_named(ColumnPtr names, std::string name) {
  Field field = names->field();
  field.name = std::move(name);
  return described_column(std::move(names), std::move(field));
}

ColumnPtr empty_matrix(int64_t genes, const std::string& origin) {
  return memory_column(Array::empty(DType::Float32, {0, genes}), origin);
}

CellOptions file_options(const CellOptions& options) {
  return {
      .gene_column = options.gene_column, .modality = options.modality, .genome = options.genome};
}

}  // namespace batchmill::cells
