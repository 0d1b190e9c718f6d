#pragma once

// A *mixture* serves each label of a field at its share of rows or tokens (`Shares`).
//
// Each label has an endless stream of *passes*, each a shuffle of all its rows (label_streams.h).
// An epoch takes the next stretch of every stream, and interleaves them (share_sampling.cpp). The
// batchings then keep two things that their usual shuffling and sorting would lose: the order of a
// label's passes, and the shares within any few batches of a rank. mixing.h has their tools, and
// mixed_steps.cpp and mixed_cuts.cpp use them for batches of a fixed size and of tokens.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/shares.h"
#include "core/column.h"
#include "core/packed_integers.h"
#include "plan/token_rule.h"

namespace batchmill {

/// Throws ValueError for shares that suit no dataset.
void check_shares(const Shares& shares);

/// What `Shares` make of each row, in a few bits a row. The labels that are served are numbered
/// from 0.
class Mixture {
 public:
  struct Part {
    Label label;
    /// Its share, in units of 2^-40 and at least 1.
    int64_t share = 0;
    int64_t rows = 0;
    int64_t tokens = 0;
  };

  /// Reads all labels and lengths. `tokens` is null if all rows are equally long. Throws ValueError
  /// for a label that is unknown, or has a share but no rows.
  Mixture(const Shares& shares, const Column& labels, ColumnPtr tokens,
          std::optional<TokenRule> rule);

  const std::vector<Part>& parts() const { return parts_; }
  int labels() const { return static_cast<int>(parts_.size()); }
  int64_t rows() const { return label_of_.size(); }
  /// -1 for a row that is never served.
  int label_of(int64_t row) const { return static_cast<int>(label_of_[row]) - 1; }

  /// The *weight* of a row is what it counts towards a share: 1, or the tokens that it gives.
  bool counts_tokens() const { return counts_tokens_; }
  std::vector<int64_t> weigh(std::span<const int64_t> rows) const;
  int64_t weight(const Part& part) const { return counts_tokens_ ? part.tokens : part.rows; }
  /// The weight of an epoch that stands for `rows` of the dataset's rows.
  int64_t epoch_weight(int64_t rows) const;

  /// The mean length of the rows that are served, over that of the dataset's.
  double relative_length() const;

  /// For `explain`.
  std::string text(int64_t epoch_rows) const;
  /// Differs if a share does, or any row's label or length. Saved states hold them.
  uint64_t shares_digest() const;
  uint64_t rows_digest() const { return rows_digest_; }

 private:
  /// Overlong rows give none if they are dropped.
  std::vector<int64_t> tokens_of(std::span<const int64_t> rows) const;
  double share_of(const Part& part) const;

  std::string field_;
  ColumnPtr tokens_;
  std::optional<TokenRule> rule_;
  bool counts_tokens_;
  std::vector<Part> parts_;
  PackedIntegers label_of_;
  int64_t all_tokens_ = 0;
  uint64_t rows_digest_ = 0;
};

}  // namespace batchmill
