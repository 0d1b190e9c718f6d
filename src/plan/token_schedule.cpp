#include "plan/token_schedule.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/executor.h"
#include "core/mapped.h"
#include "core/random.h"
#include "core/sync.h"
#include "plan/mixed_cuts.h"
#include "plan/token_cuts.h"
#include "plan/token_shards.h"

namespace batchmill {
namespace {

class TokenSchedule final : public Schedule {
 public:
  TokenSchedule(TokenShards laid_out, TokenCutter cutter, Dealing dealing)
      : sequence_(std::move(laid_out.sequence)),
        cutter_(std::move(cutter)),
        dealing_(std::move(dealing)),
        shards_(std::move(laid_out.shards)) {
    count_batches();
    if (shards_.size() == 1 || !deal_own_shards()) deal_in_turn();
  }

  int64_t steps(int rank) const override { return steps_[rank]; }

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    const RankShard& shard = shards_[in_turn() ? 0 : rank];
    const int64_t stride = in_turn() ? dealing_.world_size : 1;
    const int64_t all = shard.stretches.back().before + shard.stretches.back().batches;
    const int64_t wanted = step * stride + (in_turn() ? rank : 0);
    // Past the last batch there were too few pieces to go round, and every batch has just one.
    const bool repeats = wanted >= all;
    const Stretch& stretch =
        std::ranges::upper_bound(shard.stretches, wanted % all, {}, &Stretch::before)[-1];
    const auto [pieces, cuts] = cut_for_serving(stretch);
    std::vector<PlannedBatch> batches;
    for (int64_t index = wanted % all - stretch.before;
         index < stretch.batches && step < steps_[rank]; index += stride, ++step) {
      PlannedBatch& batch = batches.emplace_back(pieces.batch(cuts.batch(index)));
      batch.key = key_of(dealing_.key, rank, step);
      batch.repeated = repeats ? 1 : 0;
    }
    batches.back().ends_window = dealing_.window_rows > 0;
    return batches;
  }

  SequencePtr remainder(int64_t steps) const override {
    std::vector<int64_t> taken(shards_.size());
    for (int rank = 0; rank < dealing_.world_size; ++rank) {
      taken[in_turn() ? 0 : rank] += std::min(steps, steps_[rank]);
    }
    if (dealing_.mixture) return mixed_remainder(taken);
    std::vector<SequencePtr> parts;
    for (size_t i = 0; i < shards_.size(); ++i) {
      for (const Stretch& stretch : shards_[i].stretches) {
        if (taken[i] <= stretch.before) {
          parts.push_back(rest_of(sequence_, stretch.begin, shards_[i].stretches.back().end));
          break;
        }
        parts.push_back(left_of(stretch, taken[i] - stretch.before));
      }
    }
    return chain(parts);
  }

  int64_t dropped() const override { return remainder(INT64_MAX)->size; }

 private:
  using Cut = std::pair<TokenPieces, TokenCuts>;

  bool in_turn() const { return shards_.size() == 1; }

  TokenPieces pieces_of(const Stretch& stretch) const {
    return {*sequence_, stretch.begin, stretch.end, cutter_.rule, *cutter_.column};
  }

  TokenCuts cut(const Stretch& stretch, const TokenPieces& pieces) const {
    const uint64_t key = key_of(dealing_.key, stretch.begin, stretch.end, 0);
    if (dealing_.mixture) {
      const int turns = in_turn() ? dealing_.world_size : 1;
      return cut_mixture(pieces, cutter_.rule, *dealing_.mixture,
                         {key, stretch.extra, turns, stretch.before});
    }
    return cut_tokens(pieces.lengths(), cutter_.rule,
                      dealing_.shuffled ? std::optional(key) : std::nullopt, stretch.extra);
  }

  Cut cut_for_serving(const Stretch& stretch) const {
    if (stretch.begin == 0) {
      const std::lock_guard lock(first_cut_mutex_);
      std::optional<Cut> kept = std::exchange(first_cut_, std::nullopt);
      if (kept && stretch.extra == 0) return *std::move(kept);
    }
    TokenPieces pieces = pieces_of(stretch);
    TokenCuts cuts = cut(stretch, pieces);
    return {std::move(pieces), std::move(cuts)};
  }

  // What is left, in the order of the sequence, once a stretch's first `taken` batches are gone.
  SequencePtr left_of(const Stretch& stretch, int64_t taken) const {
    std::vector<int64_t> left;
    if (taken < stretch.batches) {
      const TokenPieces pieces = pieces_of(stretch);
      const TokenCuts cuts = cut(stretch, pieces);
      left = pieces.items();
      for (int64_t batch = 0; batch < taken; ++batch) {
        for (const int64_t piece : cuts.batch(batch)) left[piece] = -1;
      }
      std::erase(left, -1);
    }
    left.insert(left.end(), stretch.dropped.begin(), stretch.dropped.end());
    left.shrink_to_fit();
    return listed_order(std::move(left));
  }

  // A mixture's shards are interleaved, and its remainder has to keep the sequence's order.
  SequencePtr mixed_remainder(const std::vector<int64_t>& taken) const {
    std::map<int64_t, SequencePtr> parts;
    for (size_t i = 0; i < shards_.size(); ++i) {
      for (const Stretch& stretch : shards_[i].stretches) {
        parts[stretch.begin] = taken[i] <= stretch.before
                                   ? part_of(sequence_, stretch.begin, stretch.end)
                                   : left_of(stretch, taken[i] - stretch.before);
      }
    }
    return chain(mapped(parts, [](const auto& part) { return part.second; }));
  }

  void count_batches() {
    std::vector<Stretch*> all;
    for (RankShard& shard : shards_) {
      for (Stretch& stretch : shard.stretches) all.push_back(&stretch);
    }
    parallel_for(std::ssize(all), cutter_.threads, [&](int64_t i) {
      TokenPieces pieces = pieces_of(*all[i]);
      TokenCuts cuts = cut(*all[i], pieces);
      all[i]->pieces = std::ssize(pieces.items());
      all[i]->dropped = pieces.dropped();
      all[i]->batches = std::ssize(cuts.batches);
      if (i == 0 && in_turn()) first_cut_.emplace(std::move(pieces), std::move(cuts));
    });
  }

  // Fails, changing nothing, if a shard has too few pieces to keep up with the longest.
  bool deal_own_shards() {
    const auto counts = mapped(shards_, [](const auto& one) { return one.sum(&Stretch::batches); });
    const int64_t most = std::ranges::max(counts);
    const bool drops = dealing_.even && dealing_.drop_last;
    const int64_t mean = std::reduce(counts.begin(), counts.end()) / dealing_.world_size;
    const int64_t wanted = drops ? mean : dealing_.even ? most : most - 1;
    const auto is_short = [&](const RankShard& shard) {
      return shard.sum(&Stretch::pieces) < wanted;
    };
    if (std::ranges::any_of(shards_, is_short)) return false;
    for (RankShard& shard : shards_) {
      shard.split_to(wanted);
      steps_.push_back(drops ? wanted : shard.sum(&Stretch::batches));
    }
    return true;
  }

  void deal_in_turn() {
    RankShard all;
    for (RankShard& shard : shards_)
      std::ranges::move(shard.stretches, std::back_inserter(all.stretches));
    std::ranges::sort(all.stretches, {}, &Stretch::begin);
    const int64_t world = dealing_.world_size;
    int64_t count = all.sum(&Stretch::batches);
    if (dealing_.even)
      count = (dealing_.drop_last ? count / world : ceil_div(count, world)) * world;
    all.split_to(count);
    shards_ = {std::move(all)};
    for (int rank = 0; rank < world; ++rank) {
      steps_.push_back(ceil_div(std::max<int64_t>(0, count - rank), world));
    }
  }

  SequencePtr sequence_;
  TokenCutter cutter_;
  Dealing dealing_;
  // One for each rank, or one that all share.
  std::vector<RankShard> shards_;
  std::vector<int64_t> steps_;
  // Kept from counting until it is served, so that the first batch need not wait for it again.
  mutable Mutex first_cut_mutex_;
  mutable std::optional<Cut> first_cut_;
};

}  // namespace

SchedulePtr token_schedule(TokenCutter cutter, SequencePtr sequence, const Dealing& dealing) {
  TokenShards laid_out = lay_out_shards(std::move(sequence), cutter, dealing);
  return std::make_shared<TokenSchedule>(std::move(laid_out), std::move(cutter), dealing);
}

}  // namespace batchmill
