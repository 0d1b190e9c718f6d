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
  if (!rows && tally.messages.contains(found.message)) return;
  if (tally.count >= limit_) return skip(1);
  ++tally.count;
  tally.last = report_.problems.size();
  if (rows) {
    found.row = rows->first;
    found.last_row = rows->last;
  }
  tally.messages.insert(found.message);
  report_.problems.push_back(std::move(found));
}

void Findings::note(const std::string& field, std::string_view message) {
  report_.notes.push_back(finding(field, message));
}

void Findings::refusal(const std::string& field, const Error& error) {
  const auto* damage = dynamic_cast<const DamageAt*>(&error);
  for (const auto& [other, tally] : tallies_) {
    if (is_within(other, field)) return;
    const std::string place = fmt::format("{}: {}", file_, other);
    if (damage && (is_within(damage->where(), place) || damage->where().starts_with(place + ": ")))
      return;
  }
  problem(field, error.what());
}

}  // namespace batchmill::checking
