#include "check/findings.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill::checking {

Finding Findings::finding(const std::string& field, std::string_view message) const {
  for (const std::string& prefix : {file_ + ": ", field + ": "}) {
    if (message.starts_with(prefix)) message.remove_prefix(prefix.size());
  }
  return {.file = file_, .field = field, .message = std::string(message)};
}

void Findings::problem(const std::string& field, std::string_view message,
                       std::optional<RowSpan> rows) {
  Finding found = finding(field, message);
  Tally& tally = tallies_[field];
  if (tally.count > 0) {
    Finding& last = report_.problems[tally.last];
    if (last.message == found.message && (!rows || rows->first <= last.last_row.value_or(-2) + 1)) {
      if (rows) last.last_row = std::max(*last.last_row, rows->last);
      return;
    }
  }
  if (!rows && tally.count > 0 && errors_.contains(message)) return;
  if (tally.count >= limit_) return skip(1);
  tally = {tally.count + 1, report_.problems.size()};
  if (rows) {
    found.row = rows->first;
    found.last_row = rows->last;
  }
  errors_.emplace(message);
  report_.problems.push_back(std::move(found));
}

void Findings::note(const std::string& field, std::string_view message) {
  report_.notes.push_back(finding(field, message));
}

bool Findings::explains(const std::string& field, std::string_view error) const {
  return errors_.contains(error) || std::ranges::any_of(tallies_, [&](const auto& entry) {
           return field.empty() || is_within(entry.first, field);
         });
}

}  // namespace batchmill::checking
