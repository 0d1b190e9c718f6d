// Cell Ranger's matrices. They are CSC with genes as rows, which is CSR with cells as rows.

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/elements.h"
#include "formats/cells/names.h"

namespace batchmill::cells {
namespace {

bool is_matrix(const std::optional<Node>& group, std::string_view genes) {
  return group && group->is_group() && group->find("barcodes") && group->find("indptr") &&
         group->find(genes);
}

bool is_version_3(const Node& root) { return is_matrix(root.find("matrix"), "features"); }

// A column of the genes' table, by its name in the file or by the one that scanpy gives it.
Names gene_column(const Node& group, const std::string& name) {
  const auto features = group.find("features");
  std::string stored = name;
  if (name == "name" && !features) stored = "gene_names";
  if (name == "id" || name == "gene_ids") stored = features ? "id" : "genes";
  if (name == "feature_types") stored = "feature_type";
  const std::vector<std::string> choices =
      features ? features->names() : std::vector<std::string>{"gene_names", "genes"};
  if (std::ranges::find(choices, stored) == choices.end()) {
    fail<KeyError>("{}: {}", group.origin(), unknown_name("gene column", name, choices));
  }
  return read_names(*column_of(features.value_or(group)[stored]));
}

// Version 3 keeps all genomes and feature types in one matrix.
ColumnPtr keep_features(const Node& group, const ColumnPtr& matrix, const CellOptions& options) {
  const std::vector<std::string>& genes = *matrix->field().columns;
  std::vector<std::int32_t> map(genes.size());
  const auto keep = [&](const char* column, const char* option, const auto& wanted) {
    if (!wanted) return;
    const Names values = gene_column(group, column);
    if (values->size() != genes.size()) {
      fail<FormatError>("{}: features/{} has {} entries, but there are {} features", group.origin(),
                        column, values->size(), genes.size());
    }
    const std::set distinct(values->begin(), values->end());
    const std::string chosen = choose(group, option, wanted, {distinct.begin(), distinct.end()});
    for (size_t i = 0; i < map.size(); ++i) map[i] = (*values)[i] == chosen ? map[i] : -1;
  };
  keep("feature_type", "modality", options.modality);
  keep("genome", "genome", options.genome);
  std::vector<std::string> kept;
  for (size_t i = 0; i < map.size(); ++i) {
    if (map[i] < 0) continue;
    map[i] = static_cast<std::int32_t>(kept.size());
    kept.push_back(genes[i]);
  }
  if (kept.size() == genes.size()) return matrix;
  return with_columns(matrix, std::make_shared<const std::vector<std::int32_t>>(std::move(map)),
                      shared_names(std::move(kept)));
}

ColumnPtr counts(const Node& group, const CellOptions& options) {
  const ColumnPtr matrix =
      with_names(sparse_matrix(group), gene_column(group, options.gene_column.value_or("name")));
  return group.find("features") ? keep_features(group, matrix, options) : matrix;
}

// Version 2 has a group for each genome.
Node genome_group(const Node& root, const CellOptions& options) {
  if (options.modality != "Gene Expression") refuse_option(root, "modality", options.modality);
  std::vector<std::string> genomes = root.names();
  std::erase_if(genomes, [&](const auto& name) { return !is_matrix(root.find(name), "genes"); });
  return root[choose(root, "genome", options.genome, genomes)];
}

bool is_tenx(const Node& root) try {
  if (is_version_3(root)) return true;
  const std::vector<std::string> names = root.names();
  return !names.empty() && is_matrix(root.find(names[0]), "gene_names");
} catch (const CannotList&) {
  return false;
}

Entries tenx_entries(const Node& root, const CellOptions& options) {
  const Node group = is_version_3(root) ? root["matrix"] : genome_group(root, options);
  const auto none = [] { return Entries{}; };
  return {field_entry("X", [group, &options] { return counts(group, options); }),
          field_entry("obs_names", [=] { return as_names(column_of(group["barcodes"])); }),
          group_entry("obs", none), group_entry("obsm", none), group_entry("layers", none)};
}

}  // namespace

Format tenx_format() { return cell_format("10x Genomics", is_tenx, tenx_entries); }

}  // namespace batchmill::cells
