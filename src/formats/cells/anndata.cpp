// AnnData files of every version, and the AnnData groups inside a MuData file.

#include <algorithm>

#include "core/dtype.h"
#include "core/interruption.h"
#include "core/text.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/elements.h"
#include "formats/cells/gene_table.h"
#include "formats/cells/names.h"

namespace batchmill::cells {
namespace {

// anndata may write an absent element as a dataset with no dataspace, or in Zarr as a marked
// scalar.
std::optional<Node> present(const Node& root, std::string_view path) {
  std::optional<Node> node = root.find(path);
  if (!node || !node->is_array()) return node;
  const ArrayPtr array = node->array();
  const bool is_marked = array->shape.empty() && node->text_attribute("encoding-type") == "null";
  return array->is_null || is_marked ? std::nullopt : node;
}

// Before 0.7, categories lie in `uns`, under a name that does not say whose they are.
ColumnPtr with_early_categories(const Node& root, const std::string& name, ColumnPtr column) {
  const auto [categories, shared] = early_categories(root, name);
  const Field& field = column->field();
  if (!categories || field.kind != Kind::Dense || !is_integer(field.dtype)) return column;
  ColumnPtr labelled = with_categories(column, *categories);
  if (shared) {
    const int64_t count = std::ssize(*labelled->field().categories);
    const auto is_code = [&](int64_t code) { return code >= -1 && code < count; };
    if (!std::ranges::all_of(read_integers(*column), is_code)) return column;
  }
  return labelled;
}

Entries annotations(const Node& root, const Node& frame) {
  Entries entries = frame_entries(frame);
  if (frame.is_group()) return entries;
  for (Entry& entry : entries) {
    entry.open = [root, name = entry.name, open = entry.open] {
      return Opened{with_early_categories(root, name, open().column)};
    };
  }
  return entries;
}

ColumnPtr annotation(const Node& root, const Node& frame, const std::optional<std::string>& name) {
  const std::string wanted = name ? *name : index_name(frame);
  std::vector<std::string> names;
  for (const Entry& entry : annotations(root, frame)) {
    names.push_back(entry.name);
    if (entry.name != wanted) continue;
    if (ColumnPtr column = entry.open().column) return column;
    fail<FormatError>("{}/{}: expected a column, found a group", frame.origin(), wanted);
  }
  fail<KeyError>("{}: {}", frame.origin(), unknown_name("column", wanted, names));
}

// anndata stores an index that has no name as "_index".
std::string shown_index_name(const Node& frame) {
  const std::string name = index_name(frame);
  return name == "_index" ? "" : name;
}

ColumnPtr cell_names(const Node& root) {
  ColumnPtr names = as_names(annotation(root, root["obs"], std::nullopt));
  const std::string name = shown_index_name(root["obs"]);
  return name.empty() ? names : index_named(std::move(names), name);
}

// Where another column names the genes, the stored index is one of their properties.
Table var_table(const Node& root, const Node& var, const std::optional<std::string>& column) {
  Entries properties = annotations(root, var);
  const std::string index = shown_index_name(var);
  if (!column || *column == index_name(var)) return gene_table(properties, index);
  const bool is_taken = std::ranges::count(properties, "var_names", &Entry::name) > 0;
  for (Entry& entry : properties) {
    if (!std::exchange(entry.listed, true) && index.empty() && !is_taken) entry.name = "var_names";
  }
  return gene_table(properties);
}

// Opens the matrices whose columns one `var` describes. Its names are read once, if at all.
class GeneAxis {
 public:
  GeneAxis(Node root, std::string var, std::optional<std::string> column)
      : root_(std::move(root)), var_(std::move(var)), column_(std::move(column)) {}

  Entry entry(std::string name, std::string path) const {
    return field_entry(std::move(name), [axis = *this, path = std::move(path)] {
      return axis.named(element_column(axis.root_[path]));
    });
  }

  Entry alone() const {
    return genes_entry([axis = *this] {
      const Node var = axis.root_[axis.var_];
      return axis.named(empty_matrix(std::ssize(*axis.names()), var.origin()));
    });
  }

 private:
  const Names& names() const {
    return names_->get([&] {
      const bool has_none = !column_ && !root_.find(var_);
      return has_none ? nullptr : read_names(*annotation(root_, root_[var_], column_));
    });
  }

  ColumnPtr named(ColumnPtr matrix) const {
    if (!names()) return matrix;
    return with_names(std::move(matrix), names(), [axis = *this] {
      return var_table(axis.root_, axis.root_[axis.var_], axis.column_);
    });
  }

  Node root_;
  std::string var_;
  std::optional<std::string> column_;
  std::shared_ptr<SlowLazy<Names>> names_ = std::make_shared<SlowLazy<Names>>();
};

Entries entries_at(const Node& root, const CellOptions& options) {
  const GeneAxis genes(root, "var", options.gene_column);
  Entries entries;
  if (present(root, "X")) entries.push_back(genes.entry("X", "X"));
  entries.push_back(group_entry("obs", [=] { return annotations(root, root["obs"]); }));
  entries.push_back(field_entry("obs_names", [=] { return cell_names(root); }));
  entries.push_back(genes.alone());
  entries.push_back(group_entry("obsm", [=] {
    const auto obsm = present(root, "obsm");
    return obsm ? open_element(*obsm).parts : Entries{};
  }));
  entries.push_back(group_entry("layers", [=] {
    Entries layers;
    const auto group = present(root, "layers");
    for (const std::string& name : group ? matrix_keys(*group) : std::vector<std::string>{}) {
      layers.push_back(genes.entry(name, "layers/" + name));
    }
    return layers;
  }));
  entries.push_back(group_entry("raw", [root, column = options.gene_column] {
    const std::string raw = root.find("raw.X") ? "raw." : "raw/";
    const bool has_raw = raw == "raw." || (present(root, "raw") && present(root, "raw/X"));
    return has_raw ? Entries{GeneAxis(root, raw + "var", column).entry("X", raw + "X")} : Entries{};
  }));
  return entries;
}

bool is_anndata(const Node& root) {
  if (root.text_attribute("encoding-type") == "anndata") return true;
  const auto var = root.find("var");
  const auto obs = var ? root.find("obs") : std::nullopt;
  return var && obs && is_frame(*obs) && is_frame(*var);
}

Entries anndata_entries(const Node& root, const CellOptions& options) {
  refuse_option(root, "modality", options.modality);
  refuse_option(root, "genome", options.genome);
  return entries_at(root, options);
}

bool is_mudata(const Node& root) {
  const auto modalities = root.find("mod");
  return modalities && modalities->is_group() &&
         (root.text_attribute("encoding-type") == "MuData" || is_anndata(root));
}

Entries mudata_entries(const Node& root, const CellOptions& options) {
  refuse_option(root, "genome", options.genome);
  const Node modalities = root["mod"];
  return entries_at(modalities[choose(root, "modality", options.modality, modalities.names())],
                    options);
}

}  // namespace

Format anndata_format() { return cell_format("AnnData", is_anndata, anndata_entries); }
Format mudata_format() { return cell_format("MuData", is_mudata, mudata_entries); }

}  // namespace batchmill::cells
