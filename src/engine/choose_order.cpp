#include <algorithm>

#include "core/text.h"
#include "dataset/row_files.h"
#include "engine/cost_model.h"
#include "engine/options.h"

namespace batchmill {
namespace {

// A window that overflows is read in two passes, so leave room for longer rows than the mean.
constexpr double kFullness = 0.9;
constexpr int64_t kMostBlocks = 256;
constexpr int64_t kFewestBlocks = 16;

Order size_blocks(const CostModel& model, int64_t shard_rows, int64_t classes) {
  const Costs& costs = model.costs;
  bool rows_vary = false;
  for (size_t i = 0; i < costs.columns.size(); ++i) {
    rows_vary |= !model.budget.resident[i] && !costs.columns[i].is_dense;
  }
  const double fitting = model.window_rows() * (rows_vary ? kFullness : 1);
  const int64_t batch = costs.batch_rows;
  const int64_t most_steps = std::max<int64_t>(1, static_cast<int64_t>(fitting) / batch);
  const int64_t steps = std::max<int64_t>(1, ceil_div(shard_rows, batch));
  const int64_t window = ceil_div(steps, ceil_div(steps, most_steps)) * batch;

  // Larger blocks waste less at their edges, and smaller ones mix better.
  const int64_t chunk = model.heaviest().chunk_rows();
  const bool straddles = model.heaviest().layout.straddles;
  int64_t block =
      std::max({window / kMostBlocks, straddles ? 16 * chunk : chunk, model.tallest_chunk()});
  block = std::min(block, window / std::max(kWellMixedBlocks, 2 * classes));
  const bool shard_fits = steps <= most_steps;
  block = std::max(block, straddles && shard_fits ? 4 * chunk : chunk);
  // Splitting a chunk means decoding it again for each part: only for a window that cannot mix.
  const int64_t fewest = std::clamp<int64_t>(costs.rows / chunk / 8, 2, kFewestBlocks);
  if (!shard_fits && window / chunk < fewest) block = window / fewest;
  return {Order::Kind::Blocks, std::max<int64_t>(1, block), window};
}

bool any_shares_chunks(const CostModel& model) {
  for (size_t i = 0; i < model.columns.size(); ++i) {
    if (!model.budget.resident[i] && model.costs.columns[i].shares_chunks()) return true;
  }
  return false;
}

// Sorting scatters each batch over its section, so a section has to fit in a window.
int64_t sorted_window_rows(const LoaderOptions& options, const CostModel& model) {
  const std::optional<TokenRule> rule = token_rule(options);
  if (!rule || !rule->options.sort || model.holds_everything()) return 0;
  return std::max(model.costs.batch_rows, static_cast<int64_t>(kFullness * model.window_rows()));
}

}  // namespace

OrderChoice choose_order(const LoaderOptions& options, const CostModel& model, int world_size,
                         int64_t classes) {
  const Order exact{Order::Kind::Exact};
  if (const auto* blocks = std::get_if<BlockShuffle>(&options.shuffle)) {
    return {{Order::Kind::Blocks, blocks->block_rows, blocks->window_rows}, "as asked"};
  }
  const Shuffle shuffle = std::get<Shuffle>(options.shuffle);
  if (shuffle == Shuffle::Exact) return {exact, "as asked"};
  if (shuffle == Shuffle::Off && !draws_rows(options)) {
    return {{.window_rows = sorted_window_rows(options, model)}, "as asked"};
  }
  if (model.holds_everything()) {
    const bool packs = !model.budget.packed.empty();
    return {exact,
            packs ? "since the data fits in memory, packed" : "since the data fits in memory"};
  }
  if (model.heaviest().has_large_rows() && !any_shares_chunks(model)) {
    return {exact, "since the rows are large and stored apart"};
  }
  if (has_file_for_each_row(model.columns[model.costs.heaviest()]) && !any_shares_chunks(model)) {
    return {exact, "since each row is a file"};
  }
  if (model.heaviest().chunk_rows() >= model.costs.rows) {
    return {exact, "since each window has to decode the whole field in any order"};
  }
  const int64_t shard_rows = ceil_div(options.epoch_rows.value_or(model.costs.rows), world_size);
  Order order = size_blocks(model, shard_rows, classes);
  if (!draws_rows(options) && order.window_rows < shard_rows) {
    order = choose_rolling(options, model, order, shard_rows).value_or(order);
  }
  return {order, options.cache ? "since the data does not fit in " + bytes_text(model.budget.memory)
                               : "since cache=False keeps none of the data decoded"};
}

}  // namespace batchmill
