#include "formats/tables/group_table.h"

#include <algorithm>

#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/group_columns.h"
#include "formats/tables/attribute_fields.h"
#include "formats/tables/conventions.h"
#include "formats/tables/episodes.h"
#include "formats/tables/fields.h"
#include "formats/tables/lengths.h"

namespace batchmill {
namespace {

// `fields` may name those that options add, as it does once a first part has settled it.
Selected select_stored(const Node& base, const OpenOptions& options) {
  if (!options.fields || (!options.episode_field && options.attribute_fields.empty())) {
    return select_columns(base, options);
  }
  OpenOptions stored = options;
  std::erase_if(stored.fields.value(), [&](const std::string& name) {
    return name == options.episode_field || std::ranges::count(options.attribute_fields, name) > 0;
  });
  if (stored.fields.value().empty() && options.row_axis) {
    fail<ValueError>("{}: fields= names no array of the file, so nothing counts its rows",
                     base.origin());
  }
  return select_columns(base, stored);
}

void leave_out_empty(Selected& selected) {
  const auto is_empty = [](const NamedColumn& named) { return named.column->rows() == 0; };
  const auto counts_rows = [&](const NamedColumn& named) {
    return !is_empty(named) && !selected.wholes.contains(named.name);
  };
  if (std::ranges::none_of(selected.columns, counts_rows)) return;
  for (const NamedColumn& named : selected.columns) {
    if (is_empty(named)) selected.left_out.push_back(named.name + " (it has no rows)");
  }
  std::erase_if(selected.columns, is_empty);
}

ColumnPtr in_every_row(const ColumnPtr& one_row, int64_t rows) {
  return rows == 1 ? one_row : stretched_column(one_row, {rows});
}

// Gives the columns one length.
void match_lengths(const Node& base, Selected& selected, const Episodes* episodes,
                   const OpenOptions& options) {
  const auto is_whole = [&](const NamedColumn& one) { return selected.wholes.contains(one.name); };
  std::vector<NamedColumn> counted = selected.columns;
  std::erase_if(counted, is_whole);
  if (counted.empty()) return;
  const bool is_uneven = !unequal_lengths(counted).empty();
  // A frame with as many rows as columns would pass for a table.
  if (is_uneven || (!options.fields && may_have_pandas_labels(counted))) {
    refuse_pandas(base, counted);
  }
  if (options.lengths == UnequalLengths::Shortest) {
    cut_to_shortest(counted, episodes);
  } else if (is_uneven) {
    refuse_lengths(base, counted, options);
  }
  const int64_t rows = counted[0].column->rows();
  for (auto next = counted.begin(); NamedColumn& named : selected.columns) {
    named.column = is_whole(named) ? in_every_row(named.column, rows) : next++->column;
  }
}

void add_field(Table& table, const Node& base, std::string_view option, NamedColumn field) {
  if (std::ranges::count(table.columns, field.name, &NamedColumn::name) > 0) {
    fail<ValueError>("{}: {}= adds '{}', but there is a field of that name already", base.origin(),
                     option, field.name);
  }
  table.columns.push_back(std::move(field));
}

void cut_into_episodes(Table& table, Episodes& episodes, UnequalLengths lengths) {
  fit_episodes(episodes, table.rows, lengths);
  table.segment_ends = episodes.ends;
  uint64_t key = 0;
  for (const int64_t end : episodes.ends) key = key_of(key, end);
  mark_choice(table, key);
}

}  // namespace

Table open_group(const Node& root, const Node& base, const OpenOptions& options) {
  Selected selected;
  std::optional<Episodes> episodes;
  try {
    selected = select_stored(base, options);
    if (options.episodes) episodes = read_episodes(root, base, *options.episodes);
  } catch (const KeyError&) {
    if (holds_data(base, options)) throw;
    return Table::of({});
  }
  if (!options.fields) leave_out_empty(selected);
  match_lengths(base, selected, episodes ? &*episodes : nullptr, options);
  if (const std::string left_out = join(selected.left_out, "; ", 5); !left_out.empty()) {
    if (selected.columns.empty()) {
      fail<FormatError>("{}: nothing in it can be a field: {}", base.origin(), left_out);
    }
    warn(fmt::format("{}: left out {}", base.origin(), left_out));
  }
  Table table = Table::of(std::move(selected.columns));
  if (!options.row_axis && table.columns.empty() && !options.attribute_fields.empty()) {
    table.segment_ends = {table.rows = 1};
  }
  if (table.rows == 0) return table;

  if (episodes) cut_into_episodes(table, *episodes, options.lengths);
  for (const std::string& name : options.attribute_fields) {
    const ColumnPtr value = attribute_column(root, base, name);
    add_field(table, base, "attribute_fields", {name, in_every_row(value, table.rows)});
  }
  if (options.episode_field) {
    const std::string path(trim_slashes(std::string_view(base.path()).substr(root.path().size())));
    if (!episodes) episodes = Episodes{{table.rows}, {path}, base.origin()};
    add_field(table, base, "episode_field", {*options.episode_field, episode_column(*episodes)});
  }
  return table;
}

void mark_choice(Table& table, uint64_t key) {
  for (NamedColumn& named : table.columns) {
    named.column = noted_column(
        named.column, [key](Layout& layout) { layout.view_key = key_of(layout.view_key, key); });
  }
}

}  // namespace batchmill
