#include <algorithm>
#include <numeric>

#include "core/random.h"
#include "core/text.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

// Whole blocks, such that any `strata` in a row come one from each equal stretch of the data.
SequencePtr deal(const std::shared_ptr<const Blocks>& blocks, int64_t strata, StepRule rule,
                 Random& random) {
  const int64_t count = blocks->count();
  strata = std::clamp<int64_t>(strata, 1, count);
  std::vector<int64_t> pool(count);
  std::iota(pool.begin(), pool.end(), 0);
  const auto stratum = [&](int64_t index) {
    const int64_t first = share(count, index, strata);
    return std::span(pool).subspan(first, share(count, index + 1, strata) - first);
  };
  for (int64_t index = 0; index < strata; ++index) random.shuffle(stratum(index));
  const std::vector<int64_t> cycle = spread_cycle(strata, rule);
  // Some strata have a block fewer than others. They sit out in turn; were they all to sit out
  // the last round, it would miss parts of the data.
  const int64_t rounds = ceil_div(count, strata);
  std::vector<int64_t> idle_round(strata);
  for (int64_t index = 0, turn = random.below(rounds); index < strata; ++index) {
    idle_round[index] = std::ssize(stratum(index)) < rounds ? turn++ % rounds : rounds;
  }
  std::vector<int64_t> dealt;
  std::vector<int64_t> starts{0};
  for (int64_t round = 0; round < rounds; ++round) {
    for (const int64_t index : cycle) {
      if (round == idle_round[index]) continue;
      const int64_t block = stratum(index)[round - (round > idle_round[index] ? 1 : 0)];
      dealt.push_back(block);
      starts.push_back(starts.back() + blocks->ends[block] - blocks->begin(block));
    }
  }
  return sequence_of(blocks->rows(), [blocks, dealt = std::move(dealt), starts = std::move(starts)](
                                         int64_t begin, int64_t end, auto& out) {
    for (auto turn = std::ranges::upper_bound(starts, begin) - starts.begin() - 1; begin < end;
         ++turn) {
      const int64_t shift = blocks->begin(dealt[turn]) - starts[turn];
      for (const int64_t stop = std::min(end, starts[turn + 1]); begin < stop; ++begin) {
        out.push_back(blocks->row_at(begin + shift));
      }
    }
  });
}

}  // namespace

SequencePtr block_order(const std::shared_ptr<const Blocks>& blocks, int64_t mixed_rows,
                        uint64_t key, StepRule rule) {
  const int64_t rows = blocks->rows();
  if (rows == 0) return stored_order(0);
  const int64_t strata = (share(2 * blocks->count(), std::min(mixed_rows, rows), rows) + 1) / 2;
  Random random(key);
  const SequencePtr dealt = deal(blocks, strata, rule, random);
  // Starting at any row gives every row the same chance of being in a tail that is dropped.
  const int64_t start = random.below(rows);
  return chain({part_of(dealt, start, rows), part_of(dealt, 0, start)});
}

Sampling block_sampling(const Order& order, const Population& population) {
  const bool rolls = order.kind == Order::Kind::Rolling;
  const Column& column = *population.heaviest;
  const auto blocks = std::make_shared<const Blocks>(rolls ? column.whole_blocks(order.block_rows)
                                                           : column.blocks(order.block_rows));
  const auto rows_of = [blocks, order](const EpochSeed& seed) {
    // A lead is short, and has to come from all over the data too.
    return block_order(blocks, order.window_rows + order.span_rows, seed.key(),
                       order.lead_rows > 0 ? evenest_step : spreading_step);
  };
  uint64_t digest = 0;
  for (const int64_t end : blocks->ends) digest = key_of(digest, end);
  const std::string text = fmt::format("{} shuffle (stratified blocks of about {} rows, {} {})",
                                       rolls ? "rolling" : "block", count_text(order.block_rows),
                                       rolls ? "mixed over" : "in windows of",
                                       count_text(rolls ? order.span_rows : order.window_rows));
  return {rows_of, text, blocks, {{"chunk layout", digest_text(digest)}}};
}

}  // namespace batchmill
