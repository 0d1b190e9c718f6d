#pragma once

#include "plan/token_pieces.h"

namespace batchmill {

/// How rows become token batches.
struct TokenCutter {
  TokenRule rule;
  RowLengths lengths;
  bool shuffled = false;
  /// They only count batches sooner.
  int threads = 1;
};

/// Cuts the whole sequence once, to count its batches, but keeps only the counts.
SchedulePtr token_schedule(SequencePtr sequence, TokenCutter cutter, const Dealing& dealing);

}  // namespace batchmill
