#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/dataset.h"

namespace batchmill {

struct SplitOptions {
  std::uint64_t seed = 0;
  /// Rows with one value of this field stay together. So do the rows in which it is missing.
  std::optional<std::string> by;
  /// The rows with each value of this field are divided in the same fractions.
  std::optional<std::string> stratify;
  /// More fields for `by` and `stratify`, which then go by the combinations of values.
  std::vector<std::string> also_by;
  std::vector<std::string> also_stratify;
};

/// Deals all rows at random to one part for each fraction, and returns each part's rows in
/// increasing order, for `Dataset::take`. Throws ValueError unless the fractions sum to 1.
std::vector<std::vector<std::int64_t>> split_rows(const Dataset& dataset,
                                                  const std::vector<double>& fractions,
                                                  const SplitOptions& options = {});

}  // namespace batchmill
