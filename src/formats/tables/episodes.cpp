#include "formats/tables/episodes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/labels.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/composite_columns.h"
#include "dataset/group_columns.h"
#include "dataset/memory_columns.h"
#include "formats/tables/fields.h"

namespace batchmill {
namespace {

using Form = EpisodeEdges::Form;

// A list of single values, which may be stored as (n, 1) or as (1, n).
ColumnPtr list_at(const Node& base, const std::string& path) {
  OpenOptions options{.fields = {{path}}, .mask_and_scale = false};
  if (const std::optional<Node> node = base.find(path); node && node->is_array()) {
    const Shape shape = node->array()->shape;
    const auto axis = std::ranges::find_if(shape, [](int64_t size) { return size != 1; });
    options.row_axis = axis == shape.end() ? 0 : axis - shape.begin();
  }
  const std::vector<NamedColumn> columns = select_columns(base, options).columns;
  if (columns.size() != 1 || columns[0].name != trim_slashes(path)) {
    fail<FormatError>("{}: expected '{}' of episodes= to be one array, found a group or compound",
                      base.origin(), path);
  }
  const ColumnPtr& column = columns[0].column;
  Field field = column->field();
  if (field.kind == Kind::Dense && width_of(field) == 1) field.shape.clear();
  if (!holds_labels(field)) {
    fail<FormatError>("{}: expected a list of single values for episodes=, found rows of {}",
                      column->origin(), type_text(field));
  }
  return described_column(column, std::move(field));
}

ColumnPtr find_list(const Node& root, const Node& base, const std::string& path) {
  if (path.starts_with('/') && root.find(path)) return list_at(root, path);
  try {
    return list_at(base, path);
  } catch (const KeyError&) {
    if (!root.find(path)) throw;
    return list_at(root, path);
  }
}

// NaN for what is no number.
double number_in(const std::optional<Label>& label) {
  if (!label || std::holds_alternative<std::string>(*label)) return NAN;
  if (const auto* flag = std::get_if<bool>(&*label)) return *flag ? 1 : 0;
  const auto* whole = std::get_if<int64_t>(&*label);
  return whole ? static_cast<double>(*whole) : std::get<double>(*label);
}

std::string shown(const std::optional<Label>& label) {
  return label ? printable(label_text(*label)) : "NaN";
}

std::vector<int64_t> row_numbers(const Column& list) {
  if (list.field().dtype == DType::Bool) {
    fail<FormatError>(R"({}: expected row numbers, found flags; declare it as "done")",
                      list.origin());
  }
  std::vector<int64_t> rows;
  visit_labels(list, [&](const std::optional<Label>& label) {
    const double row = number_in(label);
    if (row != std::trunc(row) || row < 0 || row > 0x1p53) {
      fail<FormatError>("{}: expected row numbers, found {} at index {}", list.origin(),
                        shown(label), rows.size());
    }
    if (!rows.empty() && row < static_cast<double>(rows.back())) {
      fail<FormatError>(
          "{}: it decreases at index {} ({}, then {}); expected row numbers that rise, and not the "
          "episodes' lengths",
          list.origin(), rows.size(), rows.back(), row);
    }
    rows.push_back(static_cast<int64_t>(row));
  });
  return rows;
}

Episodes numbered(const std::vector<int64_t>& ends) {
  Episodes episodes;
  for (int64_t i = 0; i < std::ssize(ends); ++i) {
    if (ends[i] == (i == 0 ? 0 : ends[i - 1])) continue;
    episodes.ends.push_back(ends[i]);
    episodes.labels.emplace_back(i);
  }
  return episodes;
}

Episodes from_starts(const Column& list) {
  std::vector<int64_t> edges = row_numbers(list);
  if (edges.empty()) return {};
  if (edges[0] != 0) {
    fail<FormatError>(
        R"({}: the first episode starts at row {}, and not at 0; if these are ends, declare them )"
        R"(as "ends")",
        list.origin(), edges[0]);
  }
  edges.erase(edges.begin());
  edges.push_back(INT64_MAX);
  Episodes episodes = numbered(edges);
  episodes.is_open = true;
  return episodes;
}

Episodes from_ids(const Column& list) {
  Episodes episodes;
  int64_t row = 0;
  visit_labels(list, [&](std::optional<Label> id) {
    if (!id) fail<FormatError>("{}: the episode's id is missing in row {}", list.origin(), row);
    if (episodes.labels.empty() || *id != episodes.labels.back()) {
      episodes.labels.push_back(*std::move(id));
      episodes.ends.push_back(0);
    }
    episodes.ends.back() = ++row;
  });
  return episodes;
}

// Rows behind the last flag are an episode that was cut short.
Episodes from_flags(const std::vector<ColumnPtr>& lists) {
  std::vector<int64_t> ends{lists[0]->rows()};
  for (const ColumnPtr& list : lists) {
    if (list->rows() != lists[0]->rows()) {
      fail<FormatError>("{} has {} rows, but {} has {}", list->origin(), list->rows(),
                        lists[0]->origin(), lists[0]->rows());
    }
    int64_t row = 0;
    visit_labels(*list, [&](const std::optional<Label>& label) {
      const double flag = number_in(label);
      if (flag != 0 && flag != 1) {
        fail<FormatError>("{}: expected flags of 0 or 1, found {} in row {}", list->origin(),
                          shown(label), row);
      }
      ++row;
      if (flag == 1) ends.push_back(row);
    });
  }
  std::ranges::sort(ends);
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  return numbered(ends);
}

// The length of the folder, with its slash, that holds all these. States and schemas record the
// labels, and should outlast a move of that folder.
size_t shared_folder(const std::vector<std::string>& names) {
  std::string_view shared = std::string_view(names[0]).substr(0, names[0].size() - 1);
  for (const std::string& name : names) {
    shared = shared.substr(0, std::ranges::mismatch(shared, name).in1 - shared.begin());
  }
  return shared.rfind('/') + 1;
}

}  // namespace

Episodes read_episodes(const Node& root, const Node& base, const EpisodeEdges& edges) {
  const std::vector<ColumnPtr> lists =
      mapped(edges.paths, [&](const std::string& path) { return find_list(root, base, path); });
  const Column& first = *lists.at(0);
  Episodes episodes = edges.form == Form::Ends     ? numbered(row_numbers(first))
                      : edges.form == Form::Starts ? from_starts(first)
                      : edges.form == Form::Ids    ? from_ids(first)
                                                   : from_flags(lists);
  episodes.origin = first.origin();
  return episodes;
}

void fit_episodes(Episodes& episodes, int64_t rows, UnequalLengths lengths) {
  std::vector<int64_t>& ends = episodes.ends;
  const size_t closed = ends.size() - (episodes.is_open ? 1 : 0);
  const int64_t last = closed == 0 ? 0 : ends[closed - 1];
  const bool fits = episodes.is_open ? last <= rows : last == rows;
  if (!fits && (lengths != UnequalLengths::Shortest || last < rows)) {
    fail<FormatError>(
        "{}: its last episode {} at row {}, but the fields have {} rows. If it is rightly declared "
        R"(as "ends", "starts", "ids" or "done", lengths="shortest" keeps the rows that all have)",
        episodes.origin, episodes.is_open ? "starts" : "ends", last, rows);
  }
  const size_t kept = rows == 0 ? 0 : std::ranges::lower_bound(ends, rows) - ends.begin() + 1;
  ends.resize(kept);
  episodes.labels.resize(kept);
  if (kept > 0) ends.back() = rows;
  episodes.is_open = false;
}

ColumnPtr episode_column(const Episodes& episodes) {
  std::map<Label, int64_t> known;
  std::vector<Label> categories;
  const std::vector<int64_t> codes = mapped(episodes.labels, [&](const Label& label) {
    const auto [entry, is_new] = known.try_emplace(label, known.size());
    if (is_new) categories.push_back(label);
    return entry->second;
  });
  const ColumnPtr each = memory_column(Array::copy_of(codes), episodes.origin);
  return categorical_column(stretched_column(each, episodes.ends), std::move(categories));
}

void name_episodes_by_part(std::vector<Table>& tables, const std::vector<std::string>& names,
                           const std::string& field) {
  const size_t folder = shared_folder(names);
  std::map<std::string, int> times_met;
  for (size_t i = 0; i < tables.size(); ++i) {
    const auto named = std::ranges::find(tables[i].columns, field, &NamedColumn::name);
    if (named == tables[i].columns.end()) continue;
    std::string part = names[i].substr(folder);
    // Files in memory all have one name.
    if (const int met = ++times_met[part]; met > 1) part += fmt::format(" ({})", met);
    Field own = named->column->field();
    own.categories = std::make_shared<const std::vector<Label>>(
        mapped(*own.categories, [&](const Label& label) -> Label {
          if (label == Label(std::string())) return part;
          return tables.size() == 1 ? label : fmt::format("{}: {}", part, label_text(label));
        }));
    named->column = described_column(named->column, std::move(own));
  }
}

}  // namespace batchmill
