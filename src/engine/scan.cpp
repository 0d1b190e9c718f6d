#include "engine/scan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/host.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

constexpr int64_t kBatchBytes = 4 * kMiB;
constexpr int64_t kMostBatchRows = 65536;
constexpr int64_t kMostWindowBytes = 256 * kMiB;
constexpr int64_t kLargeBatchBytes = 32 * kMiB;

struct Sizes {
  std::optional<int64_t> batch_rows;
  int64_t batch_bytes = kBatchBytes;
  int64_t most_window_bytes = kMostWindowBytes;
  // Whether a window is to be one batch where the chunks allow, whatever the threads.
  bool windows_are_batches = false;
  // What transforms make of a row, however few values it has.
  int64_t made_bytes = 0;
};

// The first rows stand for all, so that a scan starts without reading every length.
ColumnCost estimate(const Column& column) {
  ColumnCost cost{column.layout(), column.field().kind == Kind::Dense};
  std::vector<int64_t> rows(cost.is_dense ? 1 : std::min<int64_t>(column.rows(), 4096));
  std::vector<int64_t> lengths(rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (!cost.is_dense) column.lengths(rows, lengths.data());
  const int64_t bytes =
      decoded_bytes(column.field(), std::ssize(rows), std::reduce(lengths.begin(), lengths.end()));
  cost.row_bytes =
      static_cast<double>(bytes) / static_cast<double>(std::max<size_t>(1, rows.size()));
  cost.bytes = std::llround(cost.row_bytes);
  return cost;
}

// Windows end on chunk edges, so that no chunk of the heaviest column is decoded twice.
std::vector<int64_t> window_ends(const EngineSetup& setup, const Sizes& sizes) {
  const Costs& costs = setup.costs;
  const ColumnCost& heaviest = costs.columns[costs.heaviest()];
  double row_bytes = bookkeeping_bytes(0);
  for (const ColumnCost& cost : costs.columns) {
    row_bytes += cost.row_bytes + cost.layout.staging_bytes;
  }
  // Where an edge does cost a chunk, there should be few of them.
  const double chunks = !sizes.batch_rows && !heaviest.layout.straddles ? 1 : 8;
  // Dense rows are read straight into a batch that has a window to itself.
  const int64_t per_thread = heaviest.is_dense ? kMiB : kBatchBytes;
  const auto least = static_cast<double>(
      sizes.windows_are_batches ? sizes.batch_bytes * 2 / 3
                                : std::max(kBatchBytes, per_thread * setup.reading.threads));
  const double rows = std::min(std::max(least / row_bytes, chunks * heaviest.layout.chunk_rows),
                               static_cast<double>(sizes.most_window_bytes) / row_bytes);
  Blocks blocks =
      setup.collator->columns()[costs.heaviest()]->blocks(std::max<int64_t>(1, std::llround(rows)));
  // Rows that are not in storage order share chunks only by chance, and so want the largest
  // windows.
  if (blocks.order) return {costs.rows};
  return std::move(blocks.ends);
}

// Cuts `rows` to those that fit a batch of the usual size, but keeps at least one.
void trim_to_size(const EngineSetup& setup, const Sizes& sizes, std::vector<int64_t>& rows) {
  std::vector<int64_t> bytes(rows.size());
  std::vector<int64_t> lengths(rows.size());
  int64_t fixed = sizes.made_bytes;
  for (const ColumnPtr& column : setup.collator->columns()) {
    fixed += decoded_bytes(column->field(), 1, 0);
    if (column->field().kind == Kind::Dense) continue;
    column->lengths(rows, lengths.data());
    const int64_t element_bytes = decoded_bytes(column->field(), 0, 1);
    for (size_t i = 0; i < rows.size(); ++i) bytes[i] += lengths[i] * element_bytes;
  }
  size_t count = 1;
  for (int64_t total = fixed + bytes[0]; count < rows.size(); ++count) {
    total += fixed + bytes[count];
    if (total > sizes.batch_bytes) break;
  }
  rows.resize(count);
}

BatchSource batches_in_order(const std::shared_ptr<const EngineSetup>& setup, const Sizes& sizes) {
  return [ends = window_ends(*setup, sizes), setup, sizes, next = int64_t{0},
          guess = kMostBatchRows]() mutable -> std::vector<PlannedBatch> {
    if (next == setup->costs.rows) return {};
    const int64_t end = *std::ranges::upper_bound(ends, next);
    std::vector<PlannedBatch> batches(1);
    std::vector<int64_t>& rows = batches[0].rows;
    rows.resize(sizes.batch_rows ? std::min(*sizes.batch_rows, setup->costs.rows - next)
                                 : std::min(guess, end - next));
    std::iota(rows.begin(), rows.end(), next);
    if (!sizes.batch_rows) trim_to_size(*setup, sizes, rows);
    next += std::ssize(rows);
    batches[0].ends_window = next >= end;
    if (next < end) guess = std::min(2 * std::ssize(rows), kMostBatchRows);
    return batches;
  };
}

// All but the budget's shares.
std::shared_ptr<EngineSetup> setup_for(const Dataset& dataset,
                                       std::vector<TransformPtr> transforms) {
  auto setup = std::make_shared<EngineSetup>();
  setup->collator = std::make_shared<const Collator>(
      dataset.table(), CollateOptions{std::move(transforms), SparseOutput::Csr});
  setup->meter = std::make_shared<TrafficMeter>();
  setup->costs.rows = dataset.size();
  for (const ColumnPtr& column : setup->collator->columns()) {
    const ColumnCost& cost = setup->costs.columns.emplace_back(estimate(*column));
    setup->budget.decode_bytes = std::max(setup->budget.decode_bytes, cost.layout.scratch_bytes);
  }
  setup->resident = std::make_shared<const Resident>(
      Resident{std::vector<Resident::Kept>(setup->costs.columns.size())});
  return setup;
}

std::unique_ptr<Engine> start(const std::shared_ptr<EngineSetup>& setup, const Sizes& sizes,
                              int threads) {
  setup->reading = size_reading(setup->costs, setup->budget, threads);
  setup->window_bytes = setup->budget.window_bytes = sizes.most_window_bytes * 3 / 2;
  return std::make_unique<Engine>(setup, batches_in_order(setup, sizes));
}

}  // namespace

std::unique_ptr<Engine> start_scan(const Dataset& dataset, std::optional<int64_t> batch_rows) {
  const auto setup = setup_for(dataset, {});
  Budget& budget = setup->budget;
  // No batch is refused for its size: the caller asked for it, or it is a single row.
  budget.memory = INT64_MAX;
  budget.scratch = budget.decode_bytes + kMostWindowBytes;
  budget.output = kBatchBytes * (2 + 2 * usable_threads());
  return start(setup, {batch_rows}, usable_threads());
}

std::unique_ptr<Engine> start_scan(const Dataset& dataset, const ScanOptions& options) {
  const auto setup = setup_for(dataset, options.transforms);
  Budget& budget = setup->budget;
  // Two windows take half of the room, the batches ahead a quarter, the caller's own batch an
  // eighth, and decoding the rest.
  const int64_t room = std::max(kKiB, options.memory - options.reserved - budget.decode_bytes);
  Sizes sizes{std::nullopt, std::min(kLargeBatchBytes, room / 8),
              std::min(kMostWindowBytes, room / 6), true};
  if (!options.transforms.empty()) {
    const std::vector<Extent> empty(setup->costs.columns.size());
    sizes.made_bytes = setup->collator->bytes(2, empty) - setup->collator->bytes(1, empty);
  }
  budget.memory = options.memory;
  budget.scratch = budget.decode_bytes + room / 8;
  budget.output = std::min(room / 4, 4 * kLargeBatchBytes);
  budget.reads_batches = true;
  return start(setup, sizes, options.threads);
}

}  // namespace batchmill
