#include "batchmill/split.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/labels.h"
#include "core/random.h"
#include "dataset/claims.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

void check_fractions(const std::vector<double>& fractions) {
  double sum = 0;
  for (const double fraction : fractions) {
    if (std::isnan(fraction) || fraction < 0 || fraction > 1) {
      fail<ValueError>("expected fractions between 0 and 1, found {}", fraction);
    }
    sum += fraction;
  }
  if (std::abs(sum - 1) > 1e-6) {
    fail<ValueError>("expected fractions that sum to 1, found a sum of {:g}", sum);
  }
}

// Numbers the values of a field from 0, which stands for a missing one.
std::vector<int64_t> codes_of(const Dataset& dataset, const std::string& field) {
  std::vector<int64_t> codes = read_coded(*dataset.table().column(field)).codes;
  for (int64_t& code : codes) ++code;
  return codes;
}

// Rows that stay together.
struct Group {
  int64_t id = 0;
  int64_t rows = 0;
  int64_t stratum = 0;
};

// A group belongs to the stratum that most of its rows are in.
std::vector<Group> groups_of(const std::vector<int64_t>& ids, const std::vector<int64_t>& strata) {
  std::map<int64_t, std::map<int64_t, int64_t>> counts;
  for (size_t row = 0; row < ids.size(); ++row) ++counts[ids[row]][strata[row]];
  std::vector<Group> groups;
  for (const auto& [id, by_stratum] : counts) {
    Group& group = groups.emplace_back(Group{id});
    int64_t most = 0;
    for (const auto& [stratum, rows] : by_stratum) {
      group.rows += rows;
      if (rows > most) group.stratum = stratum;
      most = std::max(most, rows);
    }
  }
  return groups;
}

// Gives each group to the part that is owed the most rows. What one stratum leaves owing carries
// into the next, so rounding never adds up. Returns the part of each group, by its id.
std::vector<size_t> deal(const std::vector<Group>& groups, const std::vector<double>& fractions,
                         bool fill_every_part) {
  std::vector<size_t> part_of(groups.empty() ? 0 : std::ranges::max(groups, {}, &Group::id).id + 1);
  std::vector<double> owed(fractions.size());
  std::vector<bool> used(fractions.size());
  size_t unused = std::ranges::count_if(fractions, [](double share) { return share > 0; });
  for (size_t at = 0, stratum_end = 0; at < groups.size(); ++at) {
    if (at == stratum_end) {
      int64_t rows = 0;
      while (stratum_end < groups.size() && groups[stratum_end].stratum == groups[at].stratum) {
        rows += groups[stratum_end++].rows;
      }
      for (size_t i = 0; i < owed.size(); ++i) owed[i] += fractions[i] * static_cast<double>(rows);
    }
    const bool last_chance = fill_every_part && groups.size() - at <= unused;
    std::optional<size_t> best;
    for (size_t i = 0; i < owed.size(); ++i) {
      if (fractions[i] == 0 || (last_chance && used[i])) continue;
      if (!best || owed[i] > owed[*best]) best = i;
    }
    const size_t part = part_of[groups[at].id] = best.value_or(0);
    owed[part] -= static_cast<double>(groups[at].rows);
    if (!used[part]) --unused;
    used[part] = true;
  }
  return part_of;
}

}  // namespace

std::vector<std::vector<int64_t>> split_rows(const Dataset& dataset,
                                             const std::vector<double>& fractions,
                                             const SplitOptions& options) {
  check_fractions(fractions);
  const int64_t rows = dataset.size();
  require_plausible_at_once(dataset.table(), rows);
  const std::vector<int64_t> strata =
      options.stratify ? codes_of(dataset, *options.stratify) : std::vector<int64_t>(rows);
  std::vector<int64_t> ids;
  std::vector<Group> groups;
  if (options.by) {
    ids = codes_of(dataset, *options.by);
    groups = groups_of(ids, strata);
    const auto parts = std::ranges::count_if(fractions, [](double share) { return share > 0; });
    if (std::ssize(groups) < parts) {
      fail<ValueError>("cannot split into {} parts by '{}', which has only {} distinct values",
                       parts, *options.by, groups.size());
    }
  } else {
    groups.reserve(rows);
    for (int64_t row = 0; row < rows; ++row) groups.push_back({row, 1, strata[row]});
  }
  Random(key_of_text("split", key_of(options.seed))).shuffle(groups);
  if (options.stratify) std::ranges::stable_sort(groups, {}, &Group::stratum);

  const std::vector<size_t> part_of = deal(groups, fractions, options.by.has_value());
  std::vector<std::vector<int64_t>> parts(fractions.size());
  for (int64_t row = 0; row < rows; ++row) {
    parts[part_of[options.by ? ids[row] : row]].push_back(row);
  }
  return parts;
}

}  // namespace batchmill
