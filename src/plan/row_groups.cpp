#include "plan/row_groups.h"

#include <algorithm>

#include "core/labels.h"
#include "core/random.h"
#include "core/text.h"
#include "plan/typed_labels.h"

namespace batchmill {
namespace {

Combinations combine(const std::vector<std::string>& names, const ColumnByName& column) {
  Combinations all;
  for (const std::string& name : names) all.add(Classes(*column(name)));
  return all;
}

// Clears `is_control` where the column has none of the labels. A mistyped label would have its
// rows served as if they were perturbed, so each has to be known.
void keep_labelled(const std::string& name, const Column& column, const std::vector<Label>& labels,
                   std::vector<bool>& is_control) {
  constexpr size_t kMostSuggestions = 10'000;
  std::vector<Label> unmet = labels;
  std::vector<std::string> others;
  const auto meet = [&](const Label& stored) {
    const auto is_it = [&](const Label& typed) { return stands_for(typed, stored); };
    std::erase_if(unmet, is_it);
    if (!unmet.empty() && others.size() < kMostSuggestions) others.push_back(shown(stored));
    return std::ranges::any_of(labels, is_it);
  };
  if (const auto& categories = column.field().categories) std::ranges::for_each(*categories, meet);
  int64_t row = 0;
  visit_labels(column, [&](const std::optional<Label>& label) {
    if (!label || !meet(*label)) is_control[row] = false;
    ++row;
  });
  if (unmet.empty()) return;
  std::ranges::sort(others);
  others.erase(std::ranges::unique(others).begin(), others.end());
  fail<ValueError>("Groups: the control {} is not a value of '{}', which has {}",
                   shown(unmet.front()), name, join(others));
}

// "obs/drug='a', obs/line='b'".
std::string values_text(const std::vector<std::string>& names, const ColumnByName& column,
                        int64_t row) {
  std::vector<std::string> parts;
  for (const std::string& name : names) {
    int64_t at = 0;
    visit_labels(*column(name), [&](const std::optional<Label>& label) {
      if (at++ == row) parts.push_back(name + "=" + shown(label));
    });
  }
  return join(parts);
}

}  // namespace

void check_groups(const Groups& rule) {
  constexpr int64_t kMost = int64_t{1} << 30;
  if (rule.by.empty()) fail<ValueError>("Groups: expected one field or more for by, found none");
  if (rule.size < 1 || rule.groups < 1 || rule.size > kMost / rule.groups) {
    fail<ValueError>("Groups: expected batches of 1 to {} rows, found groups={} of size={}",
                     count_text(kMost), rule.groups, rule.size);
  }
  if (rule.control.empty() && !rule.match.empty()) fail<ValueError>("Groups: match needs control");
  for (const auto& [name, labels] : rule.control) {
    if (labels.empty()) fail<ValueError>("Groups: control has no label for '{}'", name);
  }
}

RowGroups::RowGroups(const Groups& rule, const ColumnByName& column)
    : groups_(combine(rule.by, column)),
      matches_(combine(rule.match, column)),
      is_control_(rows(), !rule.control.empty()),
      sizes_(groups_.count()) {
  for (const auto& [name, labels] : rule.control) {
    keep_labelled(name, *column(name), labels, is_control_);
  }
  for (int64_t row = 0; row < rows(); ++row) {
    if (!is_control(row)) ++sizes_[group_of(row)];
    key_ = key_of(key_, is_control(row) ? -1 : group_of(row), match_of(row));
  }
  if (!rule.control.empty()) require_controls(rule, column);
}

void RowGroups::require_controls(const Groups& rule, const ColumnByName& column) const {
  std::vector<bool> has_control(matches());
  for (int64_t row = 0; row < rows(); ++row) {
    if (is_control(row)) has_control[match_of(row)] = true;
  }
  std::optional<int64_t> first;
  std::vector<bool> lacks(groups_.count());
  for (int64_t row = 0; row < rows(); ++row) {
    if (has_control[match_of(row)]) continue;
    first = first.value_or(row);
    lacks[group_of(row)] = true;
  }
  if (first) {
    const int64_t others = std::ranges::count(lacks, true) - 1;
    fail<ValueError>(
        "Groups: the group {} has no control{}{}. Leave such rows out, or match on fewer fields; "
        "each part of a split needs controls of its own",
        values_text(rule.by, column, *first),
        rule.match.empty() ? "" : " with " + values_text(rule.match, column, *first),
        others > 0 ? fmt::format(", and nor do {} more", count_text(others)) : "");
  }
  if (rows() > 0 && std::ranges::max(sizes_) == 0) {
    fail<ValueError>("Groups: all {} rows are controls, so none would be served",
                     count_text(rows()));
  }
}

}  // namespace batchmill
