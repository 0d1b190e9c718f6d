#pragma once

#include <span>
#include <vector>

#include "core/extents.h"
#include "plan/schedule.h"
#include "plan/token_rule.h"

namespace batchmill {

/// What a stretch of a sequence gives to be batched, once its overlong rows are dealt with.
///
/// The sequence holds *items*. An item is a row number, or stands for one piece of a split row, so
/// that the remainder of an epoch can hold some of a row's pieces without the others.
class TokenPieces {
 public:
  /// The most pieces that a row can be split into.
  static constexpr int64_t kMostPieces = (int64_t{1} << 23) - 1;

  TokenPieces(const RowSequence& sequence, int64_t begin, int64_t end, const TokenRule& rule,
              const Column& column);

  const std::vector<int64_t>& items() const { return items_; }
  const std::vector<int64_t>& lengths() const { return lengths_; }
  /// For each piece, its position in the sequence less `begin`.
  const std::vector<int64_t>& places() const { return places_; }
  const std::vector<int64_t>& dropped() const { return dropped_; }
  /// Whether a piece is the first or only one of its row.
  bool starts_row(int64_t index) const;

  /// The batch of some pieces, given by their indices.
  PlannedBatch batch(std::span<const int64_t> pieces) const;

 private:
  int64_t longest_;
  bool truncates_;
  std::vector<int64_t> items_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> places_;
  std::vector<int64_t> dropped_;
};

}  // namespace batchmill
