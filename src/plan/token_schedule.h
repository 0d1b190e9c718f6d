#pragma once

#include "plan/token_pieces.h"

namespace batchmill {

/// How rows become token batches.
struct TokenCutter {
  TokenRule rule;
  ColumnPtr column;
  /// They only count batches sooner.
  int threads = 1;
  /// The rows in a usual batch.
  int64_t usual_rows = 1;
};

/// Cuts the whole sequence once, to count its batches, but keeps only the counts.
SchedulePtr token_schedule(TokenCutter cutter, SequencePtr sequence, const Dealing& dealing);

}  // namespace batchmill
