#include "formats/tables/lengths.h"

#include <algorithm>
#include <map>

#include "core/text.h"
#include "dataset/take.h"
#include "formats/tables/doubts.h"
#include "formats/tables/groups.h"

namespace batchmill {
namespace {

std::string advice_on_groups(const Node& base, const std::vector<NamedColumn>& columns,
                             const OpenOptions& options) {
  if (options.fields) return "";
  const std::string even = suggest_group(columns);
  // Episodes may have one more observation than actions.
  const std::string nearly = even.ends_with('*') ? even : suggest_group(columns, 1);
  const bool needs_cut = nearly != even && nearly.ends_with('*');
  if (even.empty() && !needs_cut) return "";
  const std::string above = options.group.value_or(options.groups ? base.path() : "");
  return fmt::format(R"( or group="{}{}{}"{})", above, above.empty() ? "" : "/",
                     needs_cut ? nearly : even, needs_cut ? R"( and lengths="shortest")" : "");
}

// ALOHA's compress_len has a row for each camera, and a column for each step.
std::string advice_on_axes(const std::vector<NamedColumn>& columns, int64_t rows,
                           const OpenOptions& options) {
  if (options.row_axis != 0 || !options.row_axes.empty() || !options.slices.empty()) return "";
  std::vector<std::string> entries;
  for (const auto& [name, column] : columns) {
    if (column->rows() == rows) continue;
    const Shape& shape = column->field().shape;
    const auto axis = std::ranges::find(shape, rows);
    if (axis == shape.end() || entries.size() == 4) return "";
    entries.push_back(fmt::format("\"{}\": {}", name, axis - shape.begin() + 1));
  }
  return fmt::format(", or count rows along another axis with row_axis={{{}}}", join(entries));
}

// For a flat array that has T + 1 rows for each episode of T.
ColumnPtr without_last_rows(const ColumnPtr& column, const std::vector<int64_t>& ends) {
  require_plausible(*column, column->rows());
  std::vector<int64_t> rows;
  rows.reserve(ends.back());
  for (int64_t episode = 0; episode < std::ssize(ends); ++episode) {
    while (std::ssize(rows) < ends[episode]) rows.push_back(std::ssize(rows) + episode);
  }
  return take_rows(Table::of({{"", column}}), std::move(rows)).column("");
}

}  // namespace

void refuse_lengths(const Node& base, const std::vector<NamedColumn>& columns,
                    const OpenOptions& options) {
  std::map<int64_t, std::vector<std::string>> by_length;
  for (const auto& [name, column] : columns) {
    by_length[column->rows()].push_back(fmt::format("\"{}\"", name));
  }
  // The length that most fields have, and of several such the greatest.
  auto [rows, names] = *std::ranges::max_element(
      by_length, {}, [](const auto& entry) { return std::pair(entry.second.size(), entry.first); });
  names.resize(std::min<size_t>(names.size(), 8));
  std::string advice = fmt::format("fields=[{}]", join(names));
  advice += advice_on_groups(base, columns, options);
  if (by_length.rbegin()->first - by_length.begin()->first == 1) {
    advice += R"(, or cut the longer ones with lengths="shortest")";
  }
  advice += advice_on_axes(columns, rows, options);
  fail<FormatError>("{}: the fields differ in length: {}. Choose ones of equal length, as with {}",
                    base.origin(), unequal_lengths(columns), advice);
}

void cut_to_shortest(std::vector<NamedColumn>& columns, const Episodes* episodes) {
  int64_t rows = INT64_MAX;
  for (const NamedColumn& named : columns) rows = std::min(rows, named.column->rows());
  std::vector<int64_t> ends = episodes ? episodes->ends : std::vector<int64_t>{};
  if (episodes && !episodes->is_open) rows = std::min(rows, ends.empty() ? 0 : ends.back());
  if (episodes && episodes->is_open && std::ssize(ends) > 1 && ends.end()[-2] < rows) {
    ends.back() = rows;
  }
  const bool may_have_extra = ends.size() > 1 && ends.back() == rows;
  for (auto& [name, column] : columns) {
    const int64_t extra = column->rows() - rows;
    if (may_have_extra && extra == std::ssize(ends)) {
      column = doubted(without_last_rows(column, ends), Doubt::ExtraRows, name);
    } else if (extra > 0) {
      column = slice_rows(Table::of({{"", column}}), 0, rows).column("");
      if (extra > std::max<int64_t>(rows, 1)) column = doubted(column, Doubt::MostRowsCut, name);
    }
  }
}

}  // namespace batchmill
