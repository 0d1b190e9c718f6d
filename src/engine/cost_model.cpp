#include "engine/cost_model.h"

#include <algorithm>
#include <cmath>

namespace batchmill {
namespace {

// The mean number of windows that a chunk's rows fall in, when the rows are read by their numbers.
double windows_a_chunk(const Blocks& chunks, int64_t window_rows) {
  std::vector<int64_t> last_chunk(ceil_div(chunks.rows(), window_rows), -1);
  double visits = 0;
  for (int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    for (int64_t at = chunks.begin(chunk); at < chunks.ends[chunk]; ++at) {
      if (std::exchange(last_chunk[chunks.row_at(at) / window_rows], chunk) != chunk) ++visits;
    }
  }
  return visits / static_cast<double>(chunks.count());
}

}  // namespace

int64_t CostModel::tallest_chunk() const {
  int64_t rows = 1;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!budget.resident[i]) rows = std::max(rows, costs.columns[i].chunk_rows());
  }
  return rows;
}

bool CostModel::holds_everything() const {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!holds(i)) return false;
  }
  return true;
}

// A larger window pays only where it lets more rows share a chunk or a read. Elsewhere a small one
// gives the first batch sooner, and stays in the cache.
int64_t CostModel::useful_window_bytes(const Order& order) const {
  if (budget.pool.bytes > 0) return budget.window_bytes;
  if (budget.reads_batches) return 0;
  double bytes = 0;
  bool all_apart = true;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnCost& column = costs.columns[i];
    if (holds(i)) continue;
    const bool apart = !column.shares_chunks() && column.has_large_rows();
    all_apart &= apart && column.is_dense;
    if (column.layout.remote || order.window_rows > 0) return budget.window_bytes;
    const bool in_order = order.kind == Order::Kind::Stored &&
                          !(column.shares_chunks() && columns[i]->blocks(costs.rows + 1).order);
    if (!in_order && !apart) return budget.window_bytes;
    bytes = std::max({bytes, bytes_of(16 * column.layout.chunk_rows),
                      static_cast<double>(4 * kMiB * reading.threads)});
  }
  // A window of one batch is read straight into that batch, and this one keeps all threads busy.
  if (bytes > 0 && all_apart && costs.batch_input >= kMiB * reading.threads) return 0;
  const int64_t least = std::max(256 * kKiB, 2 * costs.batch_input * reading.threads);
  const bool all_resident = std::ranges::count(budget.resident, false) == 0;
  bytes = std::max(bytes, static_cast<double>(all_resident ? 256 * kKiB * reading.threads : least));
  return static_cast<int64_t>(std::min(bytes, static_cast<double>(budget.window_bytes)));
}

double CostModel::decodes(const Order& order, size_t column) const {
  const ColumnCost& cost = costs.columns[column];
  const double chunk = cost.layout.chunk_rows;
  const auto rows = static_cast<double>(std::max<int64_t>(1, costs.rows));
  const bool pooled = budget.pool.bytes > 0;
  // The rows that one decoding of a chunk can serve.
  const double window =
      std::min(rows, !pooled                            ? window_rows()
                     : order.kind == Order::Kind::Exact ? pool_rows()
                                                        : window_rows() * budget.windows);
  if (chunk <= 1 && !cost.layout.straddles) return 1;
  if (order.kind == Order::Kind::Exact)
    return std::max(1.0, rows / window * -std::expm1(-chunk * window / rows));
  if (order.kind == Order::Kind::Stored) {
    const Blocks own = chunks(column);
    return std::max(
        chunk / window,
        own.order ? windows_a_chunk(own, std::max<int64_t>(1, std::llround(window))) : 1);
  }
  const double per_block = cost.blocks_a_chunk(static_cast<double>(order.block_rows));
  const double in_blocks = cost.layout.straddles ? 1 + per_block : std::max(1.0, per_block);
  if (pooled) return in_blocks;
  const auto mixed = static_cast<double>(order.window_rows + order.span_rows);
  const double passes = std::ceil(std::min(rows, mixed) / window);
  // A window's edge cuts a chunk, which both windows decode.
  const double at_edges = mixed < rows && per_block <= 1 ? chunk / mixed : 0;
  return passes * std::min(std::ceil(rows / window), in_blocks + at_edges);
}

}  // namespace batchmill
