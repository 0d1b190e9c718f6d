#pragma once

#include <optional>
#include <string>

#include "batchmill/sequences.h"
#include "core/base.h"

namespace batchmill {

/// A TokenBudget or a Pack, as one set of options.
struct TokenRule {
  /// These throw ValueError for options that cannot be met.
  explicit TokenRule(const TokenBudget& budget);
  explicit TokenRule(const Pack& pack);

  /// A Pack leaves the members that it lacks at their defaults.
  TokenBudget options;
  bool packs = false;
  /// These are a Pack's own.
  int64_t position_start = 0;
  bool fixed = false;
  bool seq_idx = false;

  std::string_view name() const { return packs ? "Pack" : "TokenBudget"; }

  /// The longest row that a batch can hold.
  int64_t longest() const;

  int64_t most_rows() const { return options.max_rows.value_or(options.tokens); }

  /// The tokens that a row takes up. An empty row takes one, so that batches stay bounded.
  int64_t cost(int64_t length) const {
    if (length == 0) return options.length_multiple;
    return options.length_multiple == 1 ? length : round_up(length, options.length_multiple);
  }

  /// Throws ValueError.
  void check() const;
};

}  // namespace batchmill
