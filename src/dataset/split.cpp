#include "batchmill/split.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/classes.h"
#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/claims.h"
#include "dataset/combinations.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

using Part = std::uint32_t;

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

int64_t wanted_parts(const std::vector<double>& fractions) {
  return std::ranges::count_if(fractions, [](double share) { return share > 0; });
}

// Gives each group of rows to the part that is owed the most. What one stratum leaves owing carries
// into the next, so rounding never adds up.
class Dealer {
 public:
  explicit Dealer(const std::vector<double>& fractions)
      : fractions_(fractions),
        owed_(fractions.size()),
        sizes_(fractions.size()),
        empty_parts_(wanted_parts(fractions)) {}

  void begin_stratum(int64_t rows) {
    for (size_t i = 0; i < owed_.size(); ++i) owed_[i] += fractions_[i] * static_cast<double>(rows);
  }

  // The last groups go to the parts that are still empty, if `groups_left` counts them down.
  Part deal(int64_t rows, int64_t groups_left = INT64_MAX) {
    const bool last_chance = groups_left <= empty_parts_;
    std::optional<Part> best;
    for (Part i = 0; i < owed_.size(); ++i) {
      if (fractions_[i] == 0 || (last_chance && sizes_[i] > 0)) continue;
      if (!best || owed_[i] > owed_[*best]) best = i;
    }
    const Part part = best.value_or(0);
    owed_[part] -= static_cast<double>(rows);
    if (sizes_[part] == 0) --empty_parts_;
    sizes_[part] += rows;
    return part;
  }

  // The rows of each part, in vectors of just their size.
  template <class PartOf>
  std::vector<std::vector<int64_t>> collect(int64_t rows, const PartOf& part_of) const {
    std::vector<std::vector<int64_t>> parts(sizes_.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i].reserve(sizes_[i]);
    for (int64_t row = 0; row < rows; ++row) parts[part_of(row)].push_back(row);
    return parts;
  }

 private:
  std::vector<double> fractions_;
  std::vector<double> owed_;
  std::vector<int64_t> sizes_;
  int64_t empty_parts_;
};

// Where each class starts, were the rows sorted by class.
std::vector<int64_t> starts_of(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), int64_t{0});
  return starts;
}

// The rows are shuffled, sorted by stratum and dealt. The parts that a stratum's places get follow
// from the sizes alone, so they are dealt first, and no sort is needed.
std::vector<Part> deal_rows(int64_t rows, const std::optional<Classes>& strata, Random random,
                            Dealer& dealer) {
  const std::vector<int64_t> sizes = strata ? strata->sizes() : std::vector{rows};
  PackedIntegers dealt;
  for (const int64_t size : sizes) {
    dealer.begin_stratum(size);
    for (int64_t i = 0; i < size; ++i) dealt.push_back(dealer.deal(1));
  }
  check_interrupt();
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  check_interrupt();
  std::vector<int64_t> next = starts_of(sizes);
  std::vector<Part> part_of(rows);
  for (const int64_t row : order) {
    part_of[row] = static_cast<Part>(dealt[next[strata ? strata->of(row) : 0]++]);
  }
  return part_of;
}

// Rows that stay together.
struct Group {
  int64_t id = 0;
  int64_t rows = 0;
  int64_t stratum = 0;
};

// A group belongs to the stratum that most of its rows are in, and to the first of several.
void find_strata(std::vector<Group>& groups, const Classes& ids, const Classes& strata) {
  std::vector<int64_t> next = starts_of(ids.sizes());
  std::vector<int64_t> by_group(ids.rows());
  for (int64_t row = 0; row < ids.rows(); ++row) by_group[next[ids.of(row)]++] = strata.of(row);
  std::vector<int64_t> counts(strata.sizes().size());
  for (Group& group : groups) {
    const auto own = std::span(by_group).subspan(next[group.id] - group.rows, group.rows);
    for (const int64_t stratum : own) ++counts[stratum];
    group.stratum = std::ranges::max(
        own, {}, [&](int64_t stratum) { return std::pair(counts[stratum], -stratum); });
    for (const int64_t stratum : own) counts[stratum] = 0;
  }
}

// The part of each class of `ids`.
std::vector<Part> deal_groups(const Classes& ids, const std::optional<Classes>& strata,
                              Random random, Dealer& dealer) {
  std::vector<Group> groups;
  for (int64_t id = 0; id < std::ssize(ids.sizes()); ++id) {
    if (ids.sizes()[id] > 0) groups.push_back({id, ids.sizes()[id]});
  }
  if (strata) find_strata(groups, ids, *strata);
  random.shuffle(groups);
  if (strata) std::ranges::stable_sort(groups, {}, &Group::stratum);
  std::vector<Part> part_of(ids.sizes().size());
  for (auto group = groups.begin(); group != groups.end();) {
    int64_t rows = 0;
    auto end = group;
    for (; end != groups.end() && end->stratum == group->stratum; ++end) rows += end->rows;
    dealer.begin_stratum(rows);
    for (; group != end; ++group)
      part_of[group->id] = dealer.deal(group->rows, groups.end() - group);
  }
  return part_of;
}

}  // namespace

std::vector<std::vector<int64_t>> split_rows(const Dataset& dataset,
                                             const std::vector<double>& fractions,
                                             const SplitOptions& options) {
  check_fractions(fractions);
  if (!options.by && !options.also_by.empty()) fail<ValueError>("also_by needs by");
  if (!options.stratify && !options.also_stratify.empty())
    fail<ValueError>("also_stratify needs stratify");
  const int64_t rows = dataset.size();
  require_plausible_at_once(dataset.table(), rows);
  std::optional<Classes> strata;
  if (options.stratify) {
    strata.emplace(*all_combinations(dataset.table(), *options.stratify, options.also_stratify));
  }
  const Random random(key_of_text("split", key_of(options.seed)));
  Dealer dealer(fractions);
  if (!options.by) {
    const std::vector<Part> part_of = deal_rows(rows, strata, random, dealer);
    return dealer.collect(rows, [&](int64_t row) { return part_of[row]; });
  }
  const Classes ids(*all_combinations(dataset.table(), *options.by, options.also_by));
  const auto groups = std::ranges::count_if(ids.sizes(), [](int64_t size) { return size > 0; });
  if (groups < wanted_parts(fractions)) {
    std::vector<std::string> fields = options.also_by;
    fields.insert(fields.begin(), *options.by);
    fail<ValueError>("cannot split into {} parts by '{}', which has only {} distinct values",
                     wanted_parts(fractions), join(fields, "' with '"), groups);
  }
  const std::vector<Part> part_of = deal_groups(ids, strata, random, dealer);
  return dealer.collect(rows, [&](int64_t row) { return part_of[ids.of(row)]; });
}

}  // namespace batchmill
