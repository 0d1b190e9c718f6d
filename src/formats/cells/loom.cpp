// Loom files, whose dense matrices have a row for each gene and a column for each cell.

#include <algorithm>

#include "core/text.h"
#include "dataset/memory_columns.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/names.h"

namespace batchmill::cells {
namespace {

// The format only suggests names for the index. These are loompy's and anndata's.
std::optional<std::string> index_among(const Node& attributes, const char* usual,
                                       const char* anndata) {
  if (attributes.find(usual)) return usual;
  if (attributes.find(anndata)) return anndata;
  return std::nullopt;
}

std::optional<std::string> cell_index(const Node& root) {
  return index_among(root["col_attrs"], "CellID", "obs_names");
}

// MATLAB writes a list of numbers as a matrix of one column.
ColumnPtr attribute_column(const Node& node) {
  ColumnPtr column = column_of(node);
  Field field = column->field();
  if (field.kind != Kind::Dense || field.shape != Shape{1}) return column;
  field.shape.clear();
  return described_column(std::move(column), std::move(field));
}

Entries cell_attributes(const Node& root, bool matrices) {
  const Node group = root["col_attrs"];
  const auto index = cell_index(root);
  Entries entries;
  for (const std::string& name : group.names()) {
    const Node node = group[name];
    const Shape shape = node.is_array() ? node.array()->shape : Shape{};
    if (matrices != (shape.size() > 2 || (shape.size() == 2 && shape[1] != 1))) continue;
    entries.push_back(field_entry(name, [=] { return attribute_column(node); }));
    entries.back().listed = name != index;
  }
  return entries;
}

ColumnPtr cell_names(const Node& root) {
  if (const auto index = cell_index(root)) {
    return as_names(attribute_column(root["col_attrs"][*index]));
  }
  const ColumnPtr matrix = column_of(root["matrix"], {.row_axis = 1});
  require_plausible(*matrix, matrix->rows());
  return memory_column(Strings::copy_of(numbered_names(matrix->rows())), matrix->origin());
}

ColumnPtr matrix_at(const Node& root, const std::string& path, const CellOptions& options) {
  const Node attributes = root["row_attrs"];
  ColumnPtr matrix = column_of(root[path], {.row_axis = 1});
  const auto index =
      options.gene_column ? options.gene_column : index_among(attributes, "Gene", "var_names");
  if (!index) return matrix;
  if (!attributes.find(*index)) {
    fail<KeyError>("{}: {}", attributes.origin(),
                   unknown_name("gene column", *index, attributes.names()));
  }
  return with_names(std::move(matrix), read_names(*attribute_column(attributes[*index])));
}

bool is_loom(const Node& root) {
  const auto matrix = root.find("matrix");
  return matrix && matrix->is_array() && root.find("row_attrs") && root.find("col_attrs");
}

Entries loom_entries(const Node& root, const CellOptions& options) {
  refuse_option(root, "modality", options.modality);
  refuse_option(root, "genome", options.genome);
  const auto matrix_entry = [root, &options](const std::string& name, const std::string& path) {
    return field_entry(name, [=, &options] { return matrix_at(root, path, options); });
  };
  const auto layers = [=] {
    Entries entries;
    const auto group = root.find("layers");
    for (const std::string& name : group ? group->names() : std::vector<std::string>{}) {
      entries.push_back(matrix_entry(name, "layers/" + name));
    }
    return entries;
  };
  return {matrix_entry("X", "matrix"),
          group_entry("obs", [=] { return cell_attributes(root, false); }),
          field_entry("obs_names", [=] { return cell_names(root); }),
          group_entry("obsm", [=] { return cell_attributes(root, true); }),
          group_entry("layers", layers)};
}

}  // namespace

Format loom_format() { return cell_format("loom", is_loom, loom_entries); }

}  // namespace batchmill::cells
