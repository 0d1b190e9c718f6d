#include "dataset/table.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/mapped.h"
#include "core/text.h"

namespace batchmill {

Table Table::of(std::vector<NamedColumn> columns) {
  if (const std::string lengths = unequal_lengths(columns); !lengths.empty()) {
    fail<ValueError>("the fields differ in length: {}", lengths);
  }
  std::set<std::string_view> seen;
  for (const NamedColumn& column : columns) {
    if (!seen.insert(column.name).second)
      fail<ValueError>("two fields are named '{}'", column.name);
  }
  const int64_t rows = columns.empty() ? 0 : columns[0].column->rows();
  return {std::move(columns), rows, {rows}};
}

std::vector<std::string> Table::names() const { return mapped(columns, &NamedColumn::name); }

const ColumnPtr& Table::column(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &NamedColumn::name);
  if (found == columns.end()) throw KeyError(unknown_name("field", name, names()));
  return found->column;
}

NameIndex::NameIndex(std::vector<std::string> names)
    : names_(std::move(names)), sorted_(names_.size()) {
  std::iota(sorted_.begin(), sorted_.end(), 0);
  std::ranges::sort(sorted_, {}, [&](size_t i) { return std::string_view(names_[i]); });
}

std::vector<size_t> NameIndex::find(std::string_view wanted) const {
  const auto name_at = [&](size_t i) { return std::string_view(names_[i]); };
  std::vector<size_t> found;
  const auto add = [&](std::string_view start, bool whole) {
    for (auto at = std::ranges::lower_bound(sorted_, start, {}, name_at);
         at != sorted_.end() && (whole ? name_at(*at) == start : name_at(*at).starts_with(start));
         ++at) {
      found.push_back(*at);
    }
  };
  add(wanted, true);
  const std::string group(trim_slashes(wanted));
  add(group, true);
  add(group.empty() ? group : group + "/", false);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

std::vector<size_t> NameIndex::require(std::string_view wanted) const {
  std::vector<size_t> found = find(wanted);
  if (found.empty()) throw KeyError(unknown_name("field", wanted, names_));
  return found;
}

std::vector<size_t> select_names(const std::vector<std::string>& names,
                                 const std::vector<std::string>& wanted) {
  const NameIndex index(names);
  std::vector<size_t> chosen;
  std::vector<bool> taken(names.size());
  for (const std::string& want : wanted) {
    for (const size_t i : index.require(want)) {
      if (!taken[i]) chosen.push_back(i);
      taken[i] = true;
    }
  }
  return chosen;
}

std::string unequal_lengths(const std::vector<NamedColumn>& columns) {
  std::map<int64_t, std::vector<std::string>> by_length;
  for (const auto& [name, column] : columns) by_length[column->rows()].push_back(name);
  if (by_length.size() < 2) return "";
  std::vector<std::string> parts;
  parts.reserve(by_length.size());
  for (const auto& [rows, names] : by_length) {
    parts.push_back(fmt::format("{} {} {} rows", join(names, ", ", 5),
                                names.size() == 1 ? "has" : "have", rows));
  }
  return join(parts, "; ", 4);
}

}  // namespace batchmill
