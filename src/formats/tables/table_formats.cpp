#include <algorithm>
#include <map>

#include "core/host.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "formats/format.h"
#include "formats/parts.h"
#include "formats/tables/conventions.h"
#include "formats/tables/fields.h"
#include "formats/tables/groups.h"

namespace batchmill {
namespace {

[[noreturn]] void refuse_lengths(const Node& base, const std::vector<NamedColumn>& columns,
                                 const OpenOptions& options) {
  std::map<int64_t, std::vector<std::string>> by_length;
  for (const auto& [name, column] : columns) {
    by_length[column->rows()].push_back(fmt::format("\"{}\"", name));
  }
  // The length that most fields have, and of several such the greatest.
  std::vector<std::string> names = std::ranges::max_element(by_length, {}, [](const auto& entry) {
                                     return std::pair(entry.second.size(), entry.first);
                                   })->second;
  names.resize(std::min<size_t>(names.size(), 8));
  std::string advice = fmt::format("fields=[{}]", join(names));
  if (const std::string group = options.fields ? "" : suggest_group(columns); !group.empty()) {
    advice +=
        fmt::format(" or group=\"{}{}\"", base.path().empty() ? "" : *options.group + "/", group);
  }
  fail<FormatError>("{}: the fields differ in length: {}. Choose ones of equal length, as with {}",
                    base.origin(), unequal_lengths(columns), advice);
}

// A table with no columns stands for a group that holds no data.
Table open_group(const Node& base, const OpenOptions& options) {
  std::vector<std::string> left_out;
  std::vector<NamedColumn> columns;
  try {
    columns = select_columns(base, options, left_out);
  } catch (const KeyError&) {
    if (has_any_row(base)) throw;
    return Table::of({});
  }
  const auto has_rows = [](const NamedColumn& named) { return named.column->rows() > 0; };
  if (!options.fields && std::ranges::any_of(columns, has_rows)) {
    for (const NamedColumn& named : columns) {
      if (!has_rows(named)) left_out.push_back(named.name + " (it has no rows)");
    }
    std::erase_if(columns, std::not_fn(has_rows));
  }
  const bool is_uneven = !unequal_lengths(columns).empty();
  // A frame with as many rows as columns would pass for a table.
  if (is_uneven || (!options.fields && may_have_pandas_labels(columns))) {
    refuse_pandas(base, columns);
  }
  if (is_uneven) refuse_lengths(base, columns, options);
  if (columns.empty() && !left_out.empty()) {
    fail<FormatError>("{}: nothing in it can be a field: {}", base.origin(),
                      join(left_out, "; ", 5));
  }
  if (!left_out.empty()) {
    warn(fmt::format("{}: left out {}", base.origin(), join(left_out, "; ", 5)));
  }
  return Table::of(std::move(columns));
}

Table open_table(const Input& input, const OpenOptions& options) {
  const Node& root = input.root.value();
  if (!options.group) return open_group(root, options);
  const std::vector<Node> groups = match_groups(root, *options.group);
  if (groups.empty()) {
    if (has_any_row(root)) refuse_group(root, *options.group);
    return Table::of({});
  }
  std::vector<Part> episodes;
  episodes.reserve(groups.size());
  for (const Node& group : groups) {
    episodes.push_back(
        {group.origin(), [&](const OpenOptions& own) { return open_group(group, own); }});
    if (input.remote) continue;
    episodes.back().others = [&](const Table& table) { return other_fields(group, table); };
  }
  Parts parts(options);
  parts.add(episodes);
  const std::vector<Table> tables = parts.finish().tables;
  return tables.empty() ? Table::of({}) : concat_tables(tables);
}

}  // namespace

Format table_format() {
  constexpr std::string_view kFiles = "plain HDF5 files, Zarr stores and NumPy files";
  return {"HDF5",
          {{"group", kFiles, [](const auto& all) { return all.group.has_value(); }},
           {"ragged", kFiles, [](const auto& all) { return !all.ragged.empty(); }},
           {"slices", kFiles, [](const auto& all) { return !all.slices.empty(); }}},
          [](const Input& input) { return input.root.has_value(); },
          open_table};
}

Format store_format() {
  Format format = table_format();
  format.name = "Zarr";
  format.matches = [](const Input& input) { return input.is_store; };
  return format;
}

}  // namespace batchmill
