#include <array>

#include "core/text.h"
#include "dataset/composite_columns.h"
#include "formats/cells/cell_formats.h"
#include "hdf5/columns.h"

namespace batchmill {
namespace {

using hdf5::column_of;
using hdf5::Node;

ColumnPtr frame_column(const Node& node) {
  if (node.is_array()) return column_of(node);
  const std::vector<std::string> names = read_strings(*column_of(node["categories"]));
  return categorical_column(column_of(node["codes"]), {names.begin(), names.end()});
}

ColumnPtr matrix(const Node& node, const Names& genes) {
  if (node.is_array()) {
    const ColumnPtr dense = column_of(node);
    Field field = dense->field();
    field.columns = genes;
    return described_column(dense, field);
  }
  if (node.text_attribute("encoding-type") != "csr_matrix") {
    fail<FormatError>("{}: expected a dense or CSR matrix", node.origin());
  }
  const ColumnPtr data = column_of(node["data"]);
  return sparse_column(node.origin(), data, column_of(node["indices"]),
                       Offsets::from_column(column_of(node["indptr"]), data->rows()),
                       std::ssize(*genes), genes);
}

Table open_anndata(const Input& input, const OpenOptions& options) {
  const Node& root = input.root.value();
  std::vector<std::string> names{"X"};
  for (const std::string& name : root["obs"].texts_attribute("column-order").value_or(names)) {
    names.push_back("obs/" + name);
  }
  std::vector<NamedColumn> columns;
  for (const size_t i : select_names(names, options.fields.value_or(names))) {
    if (names[i] != "X") {
      columns.push_back({names[i], frame_column(root[names[i]])});
      continue;
    }
    const Node index = root["var"][root["var"].text_attribute("_index").value_or("_index")];
    const auto genes = std::make_shared<std::vector<std::string>>(read_strings(*column_of(index)));
    columns.push_back({"X", matrix(root["X"], genes)});
  }
  return Table::of(std::move(columns));
}

bool is_anndata(const Input& input) {
  return input.root && input.root->text_attribute("encoding-type") == "anndata";
}

}  // namespace

void align_cells(std::vector<Table>&, const std::vector<std::string>&, const OpenOptions&) {}

std::span<const Format> cell_formats() {
  static constexpr std::array kFormats{Format{"AnnData", is_anndata, open_anndata}};
  return kFormats;
}

}  // namespace batchmill
