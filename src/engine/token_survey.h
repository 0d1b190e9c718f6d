#pragma once

#include <string>

#include "core/extents.h"
#include "plan/token_rule.h"

namespace batchmill {

/// What the lengths of the token field imply for all epochs.
struct TokenSurvey {
  /// Throws ValueError for an overlong row that the rule does not allow. With `repeats`, a batch
  /// may hold a row many times.
  TokenSurvey(TokenRule rule, ColumnPtr column, bool repeats);

  TokenRule rule;
  ColumnPtr column;
  /// The rows in a usual batch, and in the largest possible one.
  int64_t usual_rows = 1;
  int64_t most_rows = 1;
  int64_t overlong_rows = 0;
  /// Of all the lengths, since the batches depend on each one.
  uint64_t digest = 0;

  /// "3 rows of 'input_ids' are longer than 512 tokens, and are dropped", or nothing.
  std::string overlong_text() const;

  /// The most that a batch holds of a column that is not dense, as for one of `most_rows` rows. For
  /// split rows it is an estimate.
  Extent worst(const Column& other) const;
};

}  // namespace batchmill
