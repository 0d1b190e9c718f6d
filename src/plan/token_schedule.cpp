#include "plan/token_schedule.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/executor.h"
#include "core/mapped.h"
#include "core/random.h"
#include "core/sync.h"
#include "plan/mixed_cuts.h"
#include "plan/rolling.h"
#include "plan/token_cuts.h"

namespace batchmill {
namespace {

// Positions of the sequence that are cut together: a section, or a window of a shard.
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

// Stretches whose batches are taken in order, by one rank or by all ranks in turn.
struct RankShard {
  std::vector<Stretch> stretches;

  int64_t sum(int64_t Stretch::* count) const {
    int64_t total = 0;
    for (const Stretch& stretch : stretches) total += stretch.*count;
    return total;
  }

  // Splits batches all along the shard until there are `wanted`, or each has a single piece.
  void split_to(int64_t wanted) {
    for (int64_t missing = std::min(wanted, sum(&Stretch::pieces)) - sum(&Stretch::batches);
         missing > 0;) {
      const int64_t each = std::max<int64_t>(1, missing / std::ssize(stretches));
      for (Stretch& stretch : stretches) {
        const int64_t more = std::min({each, missing, stretch.pieces - stretch.batches});
        stretch.extra += more;
        stretch.batches += more;
        missing -= more;
      }
    }
    int64_t before = 0;
    for (Stretch& stretch : stretches)
      stretch.before = std::exchange(before, before + stretch.batches);
  }
};

RankShard shard_over(int64_t begin, int64_t end, int64_t most_rows) {
  RankShard shard;
  const int64_t count = ceil_div(end - begin, most_rows);
  for (int64_t i = 0; i < count; ++i) {
    shard.stretches.push_back(
        {begin + share(end - begin, i, count), begin + share(end - begin, i + 1, count)});
  }
  return shard;
}

class TokenSchedule final : public Schedule {
 public:
  TokenSchedule(SequencePtr sequence, TokenCutter cutter, const Dealing& dealing)
      : sequence_(std::move(sequence)), cutter_(std::move(cutter)), dealing_(dealing) {
    lay_out();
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

  // Ranks go through a mixture together, lest they be in different passes of a label at once.
  void lay_out_mixture() {
    const int64_t rows = sequence_->size;
    const int64_t world = dealing_.world_size;
    if (dealing_.window_rows == 0) {
      // Shares are evened out within a stretch, for which each rank needs some batches of it.
      constexpr int64_t kMostRows = 1 << 21;
      const int64_t even =
          std::min(kMostRows, 16 * world * std::min(kMostRows, cutter_.usual_rows));
      const int64_t sections = cutter_.rule.options.section_rows;
      shards_ = {shard_over(0, rows, std::max({sections, kDefaultSectionRows, even}))};
      return;
    }
    shards_.resize(world);
    const int64_t windows = ceil_div(ceil_div(rows, world), dealing_.window_rows) * world;
    for (int64_t i = 0; i < windows; ++i) {
      const Stretch window{share(rows, i, windows), share(rows, i + 1, windows)};
      const int64_t turn = Random(key_of(dealing_.key, i / world)).below(world);
      if (window.end > window.begin) shards_[(turn + i) % world].stretches.push_back(window);
    }
  }

  void lay_out() {
    if (dealing_.mixture) return lay_out_mixture();
    const int64_t rows = sequence_->size;
    if (dealing_.window_rows == 0) {
      shards_ = {shard_over(0, rows, cutter_.rule.options.section_rows)};
      return;
    }
    // Windows are sized for shards of equal rows. One that is a little longer needs no extra one.
    const bool alone = dealing_.world_size == 1;
    const int64_t window_rows = dealing_.window_rows + (alone ? 0 : dealing_.window_rows / 16);
    std::vector<int64_t> edges{0};
    for (const int64_t end : alone ? std::vector{rows} : shard_ends()) {
      shards_.push_back(shard_over(edges.back(), end, window_rows));
      edges.push_back(end);
    }
    if (dealing_.span_rows > 0)
      sequence_ = rolled(sequence_, edges, dealing_.span_rows, dealing_.key);
  }

  // About how many batches each position of a stretch fills, summed from the stretch's start.
  std::vector<double> loads(const Stretch& stretch) const {
    const TokenRule& rule = cutter_.rule;
    const TokenPieces pieces = pieces_of(stretch);
    std::vector<double> loads(stretch.end - stretch.begin);
    for (size_t i = 0; i < pieces.lengths().size(); ++i) {
      const int64_t cost = rule.cost(pieces.lengths()[i]);
      const int64_t whole_rows = rule.options.tokens / cost;
      const double rows = rule.packs
                              ? static_cast<double>(rule.options.tokens) / static_cast<double>(cost)
                              : static_cast<double>(whole_rows);
      loads[pieces.places()[i]] += 1 / std::min(rows, static_cast<double>(rule.most_rows()));
    }
    std::partial_sum(loads.begin(), loads.end(), loads.begin());
    return loads;
  }

  // Shards of equal rows would differ in batches wherever the lengths drift through the data.
  std::vector<int64_t> shard_ends() const {
    const std::vector<Stretch> parts = shard_over(0, sequence_->size, 4096).stretches;
    std::vector<double> before(parts.size() + 1);
    parallel_for(std::ssize(parts), cutter_.threads,
                 [&](int64_t i) { before[i + 1] = loads(parts[i]).back(); });
    std::partial_sum(before.begin(), before.end(), before.begin());
    std::vector<int64_t> ends(dealing_.world_size, sequence_->size);
    for (int shard = 1; shard < dealing_.world_size && before.back() > 0; ++shard) {
      const double wanted = before.back() * shard / dealing_.world_size;
      const auto part = std::ranges::upper_bound(before, wanted) - before.begin() - 1;
      const std::vector<double> own = loads(parts[part]);
      ends[shard - 1] =
          parts[part].begin + (std::ranges::upper_bound(own, wanted - before[part]) - own.begin());
    }
    return ends;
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
  /// One for each rank, or one that all share.
  std::vector<RankShard> shards_;
  std::vector<int64_t> steps_;
  /// Kept from counting until it is served, so that the first batch need not wait for it again.
  mutable Mutex first_cut_mutex_;
  mutable std::optional<Cut> first_cut_;
};

}  // namespace

SchedulePtr token_schedule(TokenCutter cutter, SequencePtr sequence, const Dealing& dealing) {
  return std::make_shared<TokenSchedule>(std::move(sequence), std::move(cutter), dealing);
}

}  // namespace batchmill
