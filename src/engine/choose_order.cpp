#include "engine/choose_order.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace batchmill {
namespace {

// From this size on, reading a row costs more than seeking to it.
constexpr double kLargeRowBytes = 16 * kKiB;
constexpr int64_t kMostBlocks = 256;
constexpr int64_t kFewestBlocks = 16;

int64_t band_of(const ColumnCost& column) { return std::llround(column.layout.band_rows); }

Order size_blocks(const Costs& costs, const Budget& budget, int64_t lane_rows, int64_t classes) {
  bool rows_vary = false;
  int64_t widest_band = 1;
  for (size_t i = 0; i < costs.columns.size(); ++i) {
    if (budget.resident[i]) continue;
    rows_vary |= !costs.columns[i].is_dense;
    widest_band = std::max(widest_band, band_of(costs.columns[i]));
  }
  // A window that overflows is read in two passes, so leave room for longer rows than the mean.
  const double fitting = static_cast<double>(budget.window_bytes) / budget.row_bytes(costs);
  const int64_t batch = costs.batch_rows;
  const int64_t most_steps =
      std::max<int64_t>(1, static_cast<int64_t>(fitting * (rows_vary ? 0.9 : 1)) / batch);
  const int64_t steps = std::max<int64_t>(1, ceil_div(lane_rows, batch));
  const int64_t window = ceil_div(steps, ceil_div(steps, most_steps)) * batch;

  // Larger blocks waste less at their edges, and smaller ones mix better.
  const ColumnCost& heaviest = costs.columns[costs.heaviest()];
  const int64_t band = band_of(heaviest);
  const bool straddles = heaviest.layout.straddles;
  int64_t block = std::max({window / kMostBlocks, straddles ? 16 * band : band, widest_band});
  block = std::min(block, window / std::max(kWellMixedBlocks, 2 * classes));
  const bool lane_fits = steps <= most_steps;
  block = std::max(block, straddles && lane_fits ? 4 * band : band);
  // Splitting a band means decoding it again for each part: only for a window that cannot mix.
  const int64_t fewest = std::clamp<int64_t>(costs.rows / band / 8, 2, kFewestBlocks);
  if (!lane_fits && window / band < fewest) block = window / fewest;
  return {Order::Kind::Blocks, std::max<int64_t>(1, block), window};
}

bool rows_lie_apart(const Costs& costs, const Budget& budget) {
  for (size_t i = 0; i < costs.columns.size(); ++i) {
    const ColumnCost& column = costs.columns[i];
    if (!budget.resident[i] && column.layout.band_rows >= 1.5) return false;
  }
  return costs.columns[costs.heaviest()].row_bytes >= kLargeRowBytes;
}

}  // namespace

OrderChoice choose_order(const LoaderOptions& options, const Costs& costs, const Budget& budget,
                         int world_size, int64_t classes) {
  const Order exact{Order::Kind::Exact};
  if (const auto* blocks = std::get_if<BlockShuffle>(&options.shuffle)) {
    return {{Order::Kind::Blocks, blocks->block_rows, blocks->window_rows}, "as asked"};
  }
  const Shuffle shuffle = std::get<Shuffle>(options.shuffle);
  if (shuffle == Shuffle::Exact) return {exact, "as asked"};
  if (shuffle == Shuffle::Off && !options.weights && !options.balance) return {{}, "as asked"};
  if (budget.holds_everything(costs)) return {exact, "since the data fits in memory"};
  if (rows_lie_apart(costs, budget)) return {exact, "since the rows are large and stored apart"};
  if (band_of(costs.columns[costs.heaviest()]) >= costs.rows) {
    return {exact, "since each window has to decode the whole field in any order"};
  }
  const int64_t lane_rows = ceil_div(options.epoch_rows.value_or(costs.rows), world_size);
  return {size_blocks(costs, budget, lane_rows, classes),
          fmt::format("since the data does not fit in {}", bytes_text(budget.memory))};
}

}  // namespace batchmill
