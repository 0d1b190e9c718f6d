// The sizes of a rolling order. They are in every state, so they may be tuned without a new
// version.

#include <algorithm>
#include <cmath>

#include "engine/cost_model.h"
#include "engine/options.h"

namespace batchmill {
namespace {

// For smaller rows the pool's bookkeeping outweighs them, and a window holds as many.
constexpr double kLeastRowBytes = 256;

// A batch gains little from more blocks than this, and the first one waits longer.
constexpr int64_t kMostRollingBlocks = 4096;

// Larger blocks waste less at their edges, and smaller ones mix better.
int64_t block_size(const CostModel& model, int64_t span) {
  const int64_t chunk = model.heaviest().chunk_rows();
  const bool straddles = model.heaviest().layout.straddles;
  const int64_t least = std::max(straddles ? 4 * chunk : chunk, model.tallest_chunk());
  const int64_t cheap = std::max({least, straddles ? 16 * chunk : 1, span / 1024});
  // A large batch has room for more labels, so it should draw on a block for every two rows.
  const int64_t wanted = std::max<int64_t>(288, model.costs.batch_rows / 2);
  const int64_t block =
      std::min(cheap, std::max(span / wanted, std::min(least, span / kWellMixedBlocks)));
  // Splitting a row of chunks means decoding it again for each part: only where nothing would mix.
  const int64_t fewest = std::clamp<int64_t>(model.costs.rows / chunk / 8, 2, 8);
  return std::max<int64_t>(1, span / chunk < fewest ? span / fewest : std::max(block, chunk));
}

}  // namespace

std::optional<Order> choose_rolling(const LoaderOptions& options, const CostModel& model,
                                    const Order& windowed, int64_t shard_rows) {
  if (model.bytes_of(1) < kLeastRowBytes + bookkeeping_bytes(1)) return std::nullopt;
  const int64_t batch = model.costs.batch_rows;
  const std::optional<TokenRule> tokens = token_rule(options);
  const WaitingRows& waiting = model.costs.waiting;
  // Groups roll their rows under either order, so for them any span of a few batches will do.
  const int64_t to_beat = waiting.any() ? 2 * batch : windowed.window_rows;
  Order order{Order::Kind::Rolling, windowed.block_rows};
  // The pool's size and the blocks' depend a little on each other.
  for (int round = 0; round < 3; ++round) {
    if (round > 0) order.block_rows = block_size(model, std::min(order.span_rows, shard_rows));
    const std::optional<CostModel> pooled = model.with_pool(order.block_rows, false);
    if (!pooled) return std::nullopt;
    const auto held = static_cast<int64_t>(pooled->pool_rows());
    // Token batches are fitted together within a window, so theirs has to be long.
    const int64_t wanted =
        tokens ? std::min(held * 2 / 5, std::max(tokens->options.section_rows, 200 * batch))
               : batch;
    order.window_rows = std::max<int64_t>(1, ceil_div(wanted, batch)) * batch;
    order.span_rows = waiting.span(2 * (held - order.window_rows - order.block_rows));
    order.span_rows = std::min(order.span_rows, 2 * shard_rows);
    if (round > 0)
      order.span_rows = std::min(order.span_rows, kMostRollingBlocks * order.block_rows);
    if (order.span_rows + order.window_rows <= to_beat) return std::nullopt;
  }
  // Only fixed-size batches take a lead. The first needs this many rows decoded in any case, so it
  // comes no later.
  if (!tokens && !waiting.any()) {
    const double needed = std::sqrt(2.0 * static_cast<double>(batch * order.span_rows));
    order.lead_rows = std::min(static_cast<int64_t>(needed), order.span_rows / 2);
  }
  return order;
}

}  // namespace batchmill
