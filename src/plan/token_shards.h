#pragma once

#include <vector>

#include "plan/token_schedule.h"

namespace batchmill {

/// Positions of a sequence that are cut into token batches together: a section, or a window of a
/// shard.
struct Stretch {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t pieces = 0;
  /// Its batches, the number in its shard before them, and how many of them are made by splitting.
  int64_t batches = 0;
  int64_t before = 0;
  int64_t extra = 0;
  std::vector<int64_t> dropped;
};

/// Stretches whose batches are taken in order, by one rank or by all ranks in turn.
struct RankShard {
  std::vector<Stretch> stretches;

  int64_t sum(int64_t Stretch::* count) const;

  /// Splits batches all along the shard until there are `wanted`, or each has a single piece.
  void split_to(int64_t wanted);
};

struct TokenShards {
  /// The one given, rolled if the order rolls.
  SequencePtr sequence;
  /// One for each rank, or one that all share. Their stretches have only `begin` and `end` so far.
  std::vector<RankShard> shards;
};

TokenShards lay_out_shards(SequencePtr sequence, const TokenCutter& cutter, const Dealing& dealing);

}  // namespace batchmill
