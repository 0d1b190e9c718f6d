#pragma once

#include "plan/token_cuts.h"
#include "plan/token_pieces.h"

namespace batchmill {

struct MixedCutting {
  uint64_t key = 0;
  /// As for `cut_tokens`.
  int64_t extra = 0;
  /// The ranks that take the batches in turn, and how many they have taken before. Neither changes
  /// which batches there are.
  int ranks = 1;
  int64_t batches_before = 0;
};

/// `cut_tokens` for a stretch of a mixture. No batch has a row of a label's pass before all of the
/// last pass have come, and any few batches of a rank keep the stretch's shares.
TokenCuts cut_mixture(const TokenPieces& pieces, const TokenRule& rule, const Mixture& mixture,
                      const MixedCutting& cutting);

}  // namespace batchmill
