// Cell Ranger's matrices. They are CSC with genes as rows, which is CSR with cells as rows.

#include <algorithm>

#include "core/text.h"
#include "dataset/memory_columns.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/elements.h"
#include "formats/cells/features.h"
#include "formats/cells/gene_table.h"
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
  // In a matrix of probes, `id` is the probe's.
  if (name == "gene_ids" && features && features->find("gene_id")) stored = "gene_id";
  if (name == "probe_ids" && features && features->find("gene_id")) stored = "id";
  if (name == "feature_types") stored = "feature_type";
  const std::vector<std::string> choices =
      features ? features->names() : std::vector<std::string>{"gene_names", "genes"};
  if (std::ranges::find(choices, stored) == choices.end()) {
    fail<KeyError>("{}: {}", group.origin(), unknown_name("gene column", name, choices));
  }
  return read_names(*column_of(features.value_or(group)[stored]));
}

// Under the names that scanpy gives them.
Table features_table(const Node& group, const std::string& index) {
  Entries properties;
  const auto add = [&](const std::string& name, const std::string& stored) {
    properties.push_back(field_entry(name, [=] {
      return memory_column(Strings::copy_of(*gene_column(group, stored)), group.origin());
    }));
  };
  if (index != "name" && index != "gene_names") add("gene_symbols", "name");
  add("gene_ids", "gene_ids");
  const auto features = group.find("features");
  if (!features) return gene_table(properties);
  if (features->find("gene_id")) add("probe_ids", "id");
  if (features->find("feature_type")) add("feature_types", "feature_type");
  const std::vector<std::string> known{"name", "id", "gene_id", "feature_type", "_all_tag_keys"};
  for (const std::string& name : features->names()) {
    const Node node = (*features)[name];
    if (std::ranges::count(known, name) > 0 || !node.is_array()) continue;
    properties.push_back(field_entry(name, [=] { return supported_column(node); }));
  }
  return gene_table(properties);
}

ColumnPtr counts(const Node& group, const CellOptions& options) {
  const std::string index = options.gene_column.value_or("name");
  ColumnPtr matrix = with_names(sparse_matrix(group), gene_column(group, index),
                                [=] { return features_table(group, index); });
  if (!group.find("features")) return matrix;
  return chosen_features(matrix, options, group.find("features/feature_type").has_value(),
                         [&](const std::string& name) { return gene_column(group, name); });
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
  // A raw matrix of probes tells which barcodes are cells.
  const auto obs = [group] {
    const std::string name = "filtered_barcodes";
    if (!group.find(name)) return Entries{};
    Entry flags = field_entry(name, [=] { return column_of(group[name]); });
    flags.listed = false;
    return Entries{flags};
  };
  const auto matrix = [group, own = file_options(options)] { return counts(group, own); };
  return {field_entry("X", matrix),
          genes_entry(matrix),
          field_entry("obs_names", [=] { return as_names(column_of(group["barcodes"])); }),
          group_entry("obs", obs),
          group_entry("obsm", none),
          group_entry("layers", none)};
}

}  // namespace

Format tenx_format() { return cell_format("10x Genomics", is_tenx, tenx_entries); }

}  // namespace batchmill::cells
