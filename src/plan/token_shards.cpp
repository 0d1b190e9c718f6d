#include "plan/token_shards.h"

#include <algorithm>
#include <numeric>

#include "core/executor.h"
#include "core/random.h"
#include "plan/rolling.h"

namespace batchmill {
namespace {

RankShard shard_over(int64_t begin, int64_t end, int64_t most_rows) {
  RankShard shard;
  const int64_t count = ceil_div(end - begin, most_rows);
  for (int64_t i = 0; i < count; ++i) {
    shard.stretches.push_back(
        {begin + share(end - begin, i, count), begin + share(end - begin, i + 1, count)});
  }
  return shard;
}

// Ranks go through a mixture together, lest they be in different passes of a label at once.
std::vector<RankShard> mixture_shards(int64_t rows, const TokenCutter& cutter,
                                      const Dealing& dealing) {
  const int64_t world = dealing.world_size;
  if (dealing.window_rows == 0) {
    // Shares are evened out within a stretch, for which each rank needs some batches of it.
    constexpr int64_t kMostRows = 1 << 21;
    const int64_t even = std::min(kMostRows, 16 * world * std::min(kMostRows, cutter.usual_rows));
    const int64_t sections = cutter.rule.options.section_rows;
    return {shard_over(0, rows, std::max({sections, kDefaultSectionRows, even}))};
  }
  std::vector<RankShard> shards(world);
  const int64_t windows = ceil_div(ceil_div(rows, world), dealing.window_rows) * world;
  for (int64_t i = 0; i < windows; ++i) {
    const Stretch window{share(rows, i, windows), share(rows, i + 1, windows)};
    const int64_t turn = Random(key_of(dealing.key, i / world)).below(world);
    if (window.end > window.begin) shards[(turn + i) % world].stretches.push_back(window);
  }
  return shards;
}

// About how many batches each position of a stretch fills, summed from the stretch's start.
std::vector<double> running_batches(const RowSequence& sequence, const Stretch& stretch,
                                    const TokenCutter& cutter) {
  const TokenRule& rule = cutter.rule;
  const TokenPieces pieces(sequence, stretch.begin, stretch.end, rule, *cutter.column);
  std::vector<double> batches(stretch.end - stretch.begin);
  for (size_t i = 0; i < pieces.lengths().size(); ++i) {
    const int64_t cost = rule.cost(pieces.lengths()[i]);
    const int64_t whole_rows = rule.options.tokens / cost;
    const double rows = rule.packs
                            ? static_cast<double>(rule.options.tokens) / static_cast<double>(cost)
                            : static_cast<double>(whole_rows);
    batches[pieces.places()[i]] += 1 / std::min(rows, static_cast<double>(rule.most_rows()));
  }
  std::partial_sum(batches.begin(), batches.end(), batches.begin());
  return batches;
}

// Shards of equal rows would differ in batches wherever the lengths drift through the data.
std::vector<int64_t> shard_ends(const RowSequence& sequence, const TokenCutter& cutter, int world) {
  const std::vector<Stretch> parts = shard_over(0, sequence.size, 4096).stretches;
  std::vector<double> before(parts.size() + 1);
  parallel_for(std::ssize(parts), cutter.threads, [&](int64_t i) {
    before[i + 1] = running_batches(sequence, parts[i], cutter).back();
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  std::vector<int64_t> ends(world, sequence.size);
  for (int shard = 1; shard < world && before.back() > 0; ++shard) {
    const double wanted = before.back() * shard / world;
    const auto part = std::ranges::upper_bound(before, wanted) - before.begin() - 1;
    const std::vector<double> own = running_batches(sequence, parts[part], cutter);
    ends[shard - 1] =
        parts[part].begin + (std::ranges::upper_bound(own, wanted - before[part]) - own.begin());
  }
  return ends;
}

}  // namespace

int64_t RankShard::sum(int64_t Stretch::* count) const {
  int64_t total = 0;
  for (const Stretch& stretch : stretches) total += stretch.*count;
  return total;
}

void RankShard::split_to(int64_t wanted) {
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

TokenShards lay_out_shards(SequencePtr sequence, const TokenCutter& cutter,
                           const Dealing& dealing) {
  const int64_t rows = sequence->size;
  if (dealing.mixture) return {std::move(sequence), mixture_shards(rows, cutter, dealing)};
  if (dealing.window_rows == 0) {
    return {std::move(sequence), {shard_over(0, rows, cutter.rule.options.section_rows)}};
  }
  // Windows are sized for shards of equal rows. One that is a little longer needs no extra one.
  const bool alone = dealing.world_size == 1;
  const int64_t window_rows = dealing.window_rows + (alone ? 0 : dealing.window_rows / 16);
  std::vector<RankShard> shards;
  std::vector<int64_t> edges{0};
  for (const int64_t end :
       alone ? std::vector{rows} : shard_ends(*sequence, cutter, dealing.world_size)) {
    shards.push_back(shard_over(edges.back(), end, window_rows));
    edges.push_back(end);
  }
  if (dealing.span_rows > 0) sequence = rolled(sequence, edges, dealing.span_rows, dealing.key);
  return {std::move(sequence), std::move(shards)};
}

}  // namespace batchmill
