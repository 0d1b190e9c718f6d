// The part of the cost model that packs rows: into the pool, or to keep them all.

#include <algorithm>
#include <cmath>

#include "engine/cost_model.h"
#include "engine/records.h"
#include "plan/rolling.h"

namespace batchmill {
namespace {

// The rest of a pool is its margin, half-filled pages, and slabs that are partly gathered.
constexpr double kPoolFullness = 0.85;

// What the pool spends on a row that it holds: it also knows of two that are still to come.
constexpr double kRowBookkeeping = 112;

// The same for a block that has uses waiting. In an exact shuffle that can be one for each row.
constexpr double kBlockBookkeeping = 200;

// A load of this size is worth its planning, and still in the cache when it is packed.
constexpr int64_t kLeastLoadBytes = 2 * kMiB;

}  // namespace

void CostModel::weigh_records(const Collator& collator) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (holds(i)) continue;
    ColumnCost& cost = costs.columns[i];
    cost.record_bytes = mean_record_bytes(collator, i, cost.row_bytes, reading.threads);
  }
}

std::optional<CostModel> CostModel::keeping_packed(const Keeping& keeping) const {
  // The sample may be a little hopeful, and pages are not filled to the last byte.
  constexpr double kSlack = 1.06;
  Costs packed = costs;
  std::vector<bool> is_packed(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    ColumnCost& cost = packed.columns[i];
    const double bytes = kSlack * cost.record_bytes + sizeof(std::byte*);
    if (bytes >= cost.row_bytes) continue;
    is_packed[i] = true;
    cost.bytes = std::llround(bytes * static_cast<double>(costs.rows));
    packed.batch_output +=
        unpacked_bytes(columns[i]->field(), costs.batch_rows, cost.worst.elements);
  }
  if (packed.batch_output > budget.output) return std::nullopt;
  CostModel model = *this;
  model.budget = divide_memory(budget.memory, packed, keeping);
  model.budget.packed = std::move(is_packed);
  return model.holds_everything() ? std::optional(model) : std::nullopt;
}

double CostModel::record_bytes() const {
  double bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!budget.resident[i]) bytes += costs.columns[i].record_bytes;
  }
  return bytes;
}

double CostModel::pool_rows() const {
  return kPoolFullness * static_cast<double>(budget.pool.bytes) / std::max(1.0, record_bytes());
}

std::optional<CostModel> CostModel::with_pool(int64_t block_rows, bool scattered) const {
  if (std::ranges::any_of(costs.columns, &ColumnCost::is_drawn)) return std::nullopt;
  CostModel model = *this;
  Budget& own = model.budget;
  const int64_t memory = budget.memory;
  const int64_t batch = costs.batch_output + 2 * costs.batch_input;
  own.output = std::max(batch, std::min(budget.output, std::max(memory / 16, 2 * batch)));
  own.scratch =
      std::min(budget.scratch, std::max(memory / 16, 4 * (budget.decode_bytes + 64 * kKiB)));
  // A batch that a full pool cannot take is held beside it.
  const int64_t room = memory - own.output - own.scratch - own.resident_bytes - costs.batch_input;
  if (room < 4 * costs.batch_input) return std::nullopt;

  // Blocks differ in size, so an arena has room for a long one.
  const double spread = heaviest().is_dense ? 1 : 1.25;
  const int64_t block = std::llround(spread * bytes_of(static_cast<double>(block_rows)));
  const int64_t most = room * 2 / 5;
  own.window_bytes = std::min(
      most, std::max({block, costs.batch_input / 2, std::min(kLeastLoadBytes, memory / 32)}));
  // Enough blocks have to be under way to hide a network's latency. The order must not depend on
  // where the files lie, so local ones get the same.
  const int64_t decoding = std::max(memory / 12, std::min(memory / 7, 40 * kMiB));
  own.windows = static_cast<int>(
      std::min(most / own.window_bytes, std::max<int64_t>(2, decoding / own.window_bytes)));

  const double record = std::max(1.0, record_bytes());
  const double bookkeeping = costs.waiting.row_bookkeeping(kRowBookkeeping) +
                             (scattered || costs.waiting.any() ? kBlockBookkeeping : 0) +
                             4.0 * kBytesPerBatch / static_cast<double>(costs.batch_rows);
  const auto left = static_cast<double>(room - own.windows * own.window_bytes);
  own.pool = {.bytes = static_cast<int64_t>(left * record / (record + bookkeeping)),
              .record_bytes = std::llround(record),
              .block_rows = block_rows};
  model.reading = size_reading(costs, own, cores);
  return own.pool.bytes > 0 ? std::optional(model) : std::nullopt;
}

CostModel CostModel::for_order(const Order& order) const {
  if (holds_everything()) return *this;
  const int64_t chunk = heaviest().chunk_rows();
  const bool is_exact = order.kind == Order::Kind::Exact;
  int64_t block_rows = std::max(chunk, order.block_rows);
  if (is_exact) {
    // Nearly every chunk is decoded for each stretch that the pool holds, whatever the blocks.
    for (const ColumnCost& cost : costs.columns)
      block_rows = std::max(block_rows, cost.chunk_rows());
    block_rows =
        std::min<int64_t>(std::max(block_rows, 16 * chunk), std::llround(window_rows() / 4) + 1);
  }
  std::optional<CostModel> model = with_pool(block_rows, is_exact);
  if (!model) return *this;
  const auto held = static_cast<int64_t>(model->pool_rows());
  const int64_t window = std::max(order.window_rows, costs.batch_rows);
  PoolSizes& pool = model->budget.pool;
  pool.lead = std::llround(model->window_rows() * model->budget.windows) + 4 * costs.batch_rows;
  if (costs.waiting.any() && !is_exact) {
    pool.reach = costs.waiting.reach(held);
    return held > costs.batch_rows ? *model : *this;
  }
  if (order.kind == Order::Kind::Rolling) {
    const int64_t reach =
        order.span_rows * 3 / 2 + block_rows + 2 * (window + rolling_depth(order.span_rows));
    pool.reach = std::min(reach, 4 * held + 2 * window);
    return *model;
  }
  if (is_exact) {
    pool.reach = held;
    const bool pays = heaviest().shares_chunks() && chunk < block_rows &&
                      heaviest().record_bytes < heaviest().row_bytes &&
                      held > std::llround(2 * window_rows());
    return pays && held > 0 ? *model : *this;
  }
  // Where the edge between two windows would cut a large row of chunks, both would decode it.
  const bool is_cut = heaviest().shares_chunks() && chunk >= std::llround(window_rows() / 16) &&
                      (order.kind == Order::Kind::Blocks || !chunks(costs.heaviest()).order);
  const bool overflows = window > std::llround(window_rows());
  pool.reach = order.block_rows >= chunk || order.kind == Order::Kind::Stored
                   ? 2 * window + block_rows
                   : window;
  const int64_t needed = window + std::min<int64_t>(block_rows, std::llround(model->window_rows()));
  return (is_cut || overflows) && held >= needed ? *model : *this;
}

}  // namespace batchmill
