#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/executor.h"
#include "plan/token_rule.h"

namespace batchmill {

/// Some rows, arranged into batches.
struct TokenCuts {
  /// Each row's index in the lengths given, once.
  std::vector<int64_t> order;
  /// Positions in `order`, in the order in which they are to come.
  std::vector<Range> batches;

  std::span<const int64_t> batch(int64_t index) const {
    const auto [begin, end] = batches[index];
    return std::span(order).subspan(begin, end - begin);
  }
};

/// Cuts rows, none of them longer than `rule.longest()`, into batches. A `key` shuffles the rows,
/// jitters their lengths and shuffles the batches. The largest batches are split to make `extra`
/// more, for which there must be enough rows.
TokenCuts cut_tokens(std::span<const int64_t> lengths, const TokenRule& rule,
                     std::optional<uint64_t> key, int64_t extra = 0);

/// Splits batches like that after the fact. They must lie in `order` one after another.
void split_largest(std::span<const int64_t> lengths, const TokenRule& rule, int64_t extra,
                   TokenCuts& cuts);

}  // namespace batchmill
