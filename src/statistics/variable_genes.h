#pragma once

#include <string>
#include <vector>

#include "statistics/tally.h"

/// The two rules of `highly_variable_genes`. Each gives the columns that it chooses, in any order.
namespace batchmill::stats {

struct GeneSearch {
  const FieldPass& pass;
  const Grouping& groups;
  /// The groups that have cells.
  std::vector<int64_t> batches;
  const std::vector<std::string>& genes;
  /// At most the number of genes.
  int64_t count;

  int64_t width() const { return std::ssize(genes); }
};

std::vector<int64_t> by_clipped_variance(const GeneSearch& search,
                                         const VariableGenesOptions::Smoother& smoother);

/// With `merges`, it ranks as for several batches even if there is one.
std::vector<int64_t> by_dispersion(const GeneSearch& search, bool merges);

/// The numbers below `count`, in the order of `key`, and in their own where that ties.
template <class Key>
std::vector<int64_t> ordered_by(int64_t count, const Key& key) {
  std::vector<int64_t> order(count);
  for (int64_t i = 0; i < count; ++i) order[i] = i;
  std::ranges::stable_sort(order, {}, key);
  return order;
}

}  // namespace batchmill::stats
