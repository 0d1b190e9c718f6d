// Loom files, whose dense matrices have a row for each gene and a column for each cell.

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/labels.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/memory_columns.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/elements.h"
#include "formats/cells/gene_table.h"
#include "formats/cells/loom_text.h"
#include "formats/cells/names.h"
#include "io/url.h"

namespace batchmill::cells {
namespace {

// The format only suggests names for the indices. Each list starts with loompy's and anndata's.
constexpr size_t kUsualNames = 2;
constexpr std::array kCellIndices{"CellID",   "obs_names", "cell_names", "cell_name", "cell_id",
                                  "cell_ids", "CellName",  "colnames",   "Barcode",   "barcode",
                                  "barcodes", "_index",    "index"};
constexpr std::array kGeneIndices{
    "Gene",         "var_names",   "gene_names", "gene_name", "GeneName", "gene",
    "gene_symbols", "gene_symbol", "Symbol",     "rownames",  "_index",   "index",
    "Accession",    "ensembl_ids", "ensembl_id", "gene_ids",  "gene_id"};

// MATLAB writes a list of numbers as a matrix of one column.
ColumnPtr attribute_column(const Node& node, std::vector<std::string> members = {}) {
  ColumnPtr column = supported_column(node, {.members = std::move(members)});
  Field field = column->field();
  if (field.kind != Kind::Dense || field.shape != Shape{1}) return unescaped(std::move(column));
  field.shape.clear();
  return described_column(std::move(column), std::move(field));
}

bool holds_text(const Node& attributes, const std::string& name) {
  try {
    const ColumnPtr column = attribute_column(attributes[name]);
    return column->field().kind == Kind::String && column->field().shape.empty();
  } catch (const FormatError&) {
    return false;  // It was not asked for.
  }
}

std::optional<std::string> index_among(const Node& attributes, std::span<const char* const> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (!attributes.find(names[i])) continue;
    if (i < kUsualNames || holds_text(attributes, names[i])) return names[i];
  }
  return std::nullopt;
}

std::optional<std::string> cell_index(const Node& root) {
  return index_among(root["col_attrs"], kCellIndices);
}

// Entrez's ids are numbers. So are counts, from which only the attribute's name tells them.
bool holds_numeric_ids(const Node& attributes, const std::string& name) {
  const std::string word = lower_case(name);
  if (word.find("entrez") == word.npos && word != "gene_id" && word != "geneid") return false;
  try {
    return holds_labels(attribute_column(attributes[name])->field());
  } catch (const FormatError&) {
    return false;  // It was not asked for.
  }
}

// Under any other name, the index is the text or id that tells most genes apart. Without it, files
// would be joined by position.
std::optional<std::string> gene_index(const Node& attributes) {
  std::optional<std::string> index = index_among(attributes, kGeneIndices);
  if (index) return index;
  size_t most = 0;
  for (const std::string& name : attributes.names()) {
    if (!holds_text(attributes, name) && !holds_numeric_ids(attributes, name)) continue;
    const Names values = read_names(*attribute_column(attributes[name]));
    const size_t distinct = std::unordered_set(values->begin(), values->end()).size();
    if (distinct <= most || 2 * distinct <= values->size()) continue;
    most = distinct;
    index = name;
  }
  return index;
}

// The format has no compounds, but SCENIC keeps its embeddings and regulons in them.
Entry attribute_entry(const Node& node, const std::string& name) {
  if (members_of(node).empty()) return field_entry(name, [=] { return attribute_column(node); });
  return group_entry(name, [=] {
    Entries entries;
    for (const std::vector<std::string>& members : member_paths(node.array()->type)) {
      entries.push_back(field_entry(join(members, "/", members.size()),
                                    [=] { return attribute_column(node, members); }));
    }
    return entries;
  });
}

Entries cell_attributes(const Node& root, bool matrices) {
  const Node group = root["col_attrs"];
  // An index of another name is a column as well.
  const auto index = index_among(group, std::span(kCellIndices).first(kUsualNames));
  Entries entries;
  for (const std::string& name : matrix_keys(group)) {
    const Node node = group[name];
    const Shape shape = node.is_array() ? node.array()->shape : Shape{};
    if (matrices != (shape.size() > 2 || (shape.size() == 2 && shape[1] != 1))) continue;
    entries.push_back(attribute_entry(node, name));
    entries.back().listed = name != index;
  }
  return entries;
}

Table row_attributes(const Node& attributes, const std::string& index) {
  Entries properties;
  for (const std::string& name : matrix_keys(attributes)) {
    if (name != index) properties.push_back(attribute_entry(attributes[name], name));
  }
  return gene_table(properties, index);
}

ColumnPtr cell_ids(const Node& root) {
  if (const auto index = cell_index(root)) {
    ColumnPtr names = as_names(attribute_column(root["col_attrs"][*index]));
    // pandas is confused by an index that has the name of a column.
    return *index == kCellIndices[0] ? index_named(std::move(names), *index) : names;
  }
  const ColumnPtr matrix = column_of(root["matrix"], {.row_axis = 1});
  require_plausible(*matrix, matrix->rows());
  return memory_column(Strings::copy_of(numbered_names(matrix->rows())), matrix->origin());
}

ColumnPtr matrix_at(const Node& root, const std::string& path, const CellOptions& options) {
  const Node attributes = root["row_attrs"];
  ColumnPtr matrix = column_of(root[path], {.row_axis = 1});
  const auto index = options.gene_column ? options.gene_column : gene_index(attributes);
  if (!index) return matrix;
  if (!attributes.find(*index)) {
    fail<KeyError>("{}: {}", attributes.origin(),
                   unknown_name("gene column", *index, attributes.names()));
  }
  matrix = with_names(std::move(matrix), read_names(*attribute_column(attributes[*index])),
                      [=] { return row_attributes(attributes, *index); });
  if (options.gene_column || index_among(attributes, std::span(kGeneIndices).first(kUsualNames))) {
    return matrix;
  }
  return noted_column(matrix, [](Layout& layout) { layout.inferred_names = true; });
}

bool is_loom(const Node& root) {
  const auto matrix = root.find("matrix");
  return matrix && matrix->is_array() && root.find("row_attrs") && root.find("col_attrs");
}

Entries loom_entries(const Node& root, const CellOptions& options) {
  refuse_option(root, "modality", options.modality);
  refuse_option(root, "genome", options.genome);
  const CellOptions own = file_options(options);
  const auto matrix_entry = [=](const std::string& name, const std::string& path) {
    return field_entry(name, [=] { return matrix_at(root, path, own); });
  };
  const auto layers = [=] {
    Entries entries;
    const auto group = root.find("layers");
    for (const std::string& name : group ? matrix_keys(*group) : std::vector<std::string>{}) {
      entries.push_back(matrix_entry(name, "layers/" + name));
    }
    return entries;
  };
  return {matrix_entry("X", "matrix"),
          genes_entry([=] { return matrix_at(root, "matrix", own); }),
          group_entry("obs", [=] { return cell_attributes(root, false); }),
          field_entry("obs_names", [=] { return cell_ids(root); }),
          group_entry("obsm", [=] { return cell_attributes(root, true); }),
          group_entry("layers", layers)};
}

}  // namespace

Format loom_format() { return cell_format("loom", is_loom, loom_entries); }

}  // namespace batchmill::cells
