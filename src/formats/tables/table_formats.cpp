#include "core/random.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "dataset/uneven_rows.h"
#include "formats/format.h"
#include "formats/parts.h"
#include "formats/tables/episodes.h"
#include "formats/tables/fields.h"
#include "formats/tables/group_table.h"
#include "formats/tables/groups.h"
#include "formats/tables/other_fields.h"

namespace batchmill {
namespace {

void refuse_contradictions(const OpenOptions& options) {
  if (options.group && options.groups) fail<ValueError>("expected group or groups, found both");
  if (options.groups && options.groups->empty()) fail<ValueError>("expected at least one group");
  if (options.episode_field && trim_slashes(*options.episode_field).empty()) {
    fail<ValueError>("expected a name for episode_field, found an empty one");
  }
  if (const auto& edges = options.episodes) {
    if (edges->paths.empty() ||
        (edges->paths.size() > 1 && edges->form != EpisodeEdges::Form::Done)) {
      fail<ValueError>(R"(expected one array in episodes=, or several for "done"; found {})",
                       edges->paths.size());
    }
  }
}

// The origins of groups, without the name of their file.
std::vector<std::string> paths_of(std::vector<std::string> origins, const Node& root) {
  for (std::string& origin : origins) origin.erase(0, root.origin().size() + 2);
  return origins;
}

Table join_groups(const Node& root, const std::vector<Node>& groups, bool remote,
                  const OpenOptions& options) {
  std::vector<Part> episodes;
  episodes.reserve(groups.size());
  for (const Node& group : groups) {
    episodes.push_back(
        {group.origin(), [&](const OpenOptions& own) { return open_group(root, group, own); }});
    if (remote || options.row_axis != 0) continue;
    episodes.back().others = [&](const Table& table) { return other_fields(group, table); };
  }
  // Each part may copy them, and the list may be long.
  OpenOptions shared = options;
  if (shared.groups) shared.groups->clear();
  Parts parts(std::move(shared));
  parts.add(episodes);
  auto [tables, names] = parts.finish();
  if (tables.empty()) return Table::of({});
  // Each group numbers its own episodes.
  if (options.episodes && options.episode_field && tables.size() > 1) {
    name_episodes_by_part(tables, paths_of(names, root), *options.episode_field);
  }
  make_uneven_rows_ragged(tables, options.like);
  return concat_tables(tables);
}

Table open_table(const Input& input, const OpenOptions& options) {
  refuse_contradictions(options);
  const Node& root = input.root.value();
  if (!options.group && !options.groups) return open_group(root, root, options);
  std::vector<Node> groups;
  try {
    groups = selected_groups(root, options);
  } catch (const KeyError&) {
    if (holds_data(root, options)) throw;
    return Table::of({});
  }
  Table table = join_groups(root, groups, input.remote, options);
  if (options.groups) {
    uint64_t key = 0;
    for (const Node& group : groups) key = key_of_text(group.path(), key);
    mark_choice(table, key);
  }
  return table;
}

// Of a file's episodes, the first stands for all.
std::vector<std::string> fields_beside(const Input& input, const OpenOptions& options,
                                       Table table) {
  if (input.remote || options.row_axis != 0) return {};
  const Node& root = input.root.value();
  if (!options.group && !options.groups) return other_fields(root, table);
  if (!options.episodes) table.rows = table.segment_ends.front();
  return other_fields(selected_groups(root, options).front(), table);
}

}  // namespace

Format table_format() {
  constexpr std::string_view kFiles = "plain HDF5 files, Zarr stores and NumPy files";
  using All = const OpenOptions&;
  return {
      .name = "HDF5",
      .options =
          {{"group", kFiles, [](All all) { return all.group || all.groups; }},
           {"ragged", kFiles, [](All all) { return !all.ragged.empty(); }},
           {"slices", kFiles, [](All all) { return !all.slices.empty(); }},
           {"lengths", kFiles, [](All all) { return all.lengths != UnequalLengths::Error; }},
           {"episodes", kFiles, [](All all) { return all.episodes.has_value(); }},
           {"episode_field", kFiles, [](All all) { return all.episode_field.has_value(); }},
           {"attribute_fields", kFiles, [](All all) { return !all.attribute_fields.empty(); }},
           {"row_axis", kFiles, [](All all) { return all.row_axis != 0 || !all.row_axes.empty(); }},
           {"mask_and_scale", kFiles, [](All all) { return all.mask_and_scale.value_or(false); }}},
      .matches = [](const Input& input) { return input.root.has_value(); },
      .open = open_table,
      .other_fields = fields_beside};
}

Format store_format() {
  Format format = table_format();
  format.name = "Zarr";
  format.matches = [](const Input& input) { return input.is_store; };
  return format;
}

}  // namespace batchmill
