#include "engine/costs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "collate/drawn_column.h"
#include "core/executor.h"
#include "core/host.h"

namespace batchmill {
namespace {

// A transposed matrix counts its rows when it is first asked about one. So asking about rows that
// lie far apart counts many files at once.
void count_on_all_cores(const Column& column) {
  constexpr int64_t kLanes = 64;
  const int64_t steps = ceil_div(column.rows(), 64 * kLanes);
  parallel_for(steps * kLanes, usable_threads(), [&](int64_t i) {
    const int64_t row = share(column.rows(), i % kLanes * steps + i / kLanes, steps * kLanes);
    int64_t length = 0;
    column.lengths({&row, 1}, &length);
  });
}

ColumnCost measure(const Column& column) {
  ColumnCost cost{column.layout(), column.field().kind == Kind::Dense};
  cost.is_drawn = as_drawn(column) != nullptr;
  if (cost.layout.transposed) count_on_all_cores(column);
  int64_t elements = 0;
  std::vector<int64_t> lengths;
  scan_rows(cost.is_dense ? 0 : column.rows(), [&](std::span<const int64_t> rows) {
    lengths.resize(rows.size());
    column.lengths(rows, lengths.data());
    elements = std::accumulate(lengths.begin(), lengths.end(), elements, sum);
    return true;
  });
  cost.bytes = decoded_bytes(column.field(), column.rows(), elements);
  cost.record_bytes = cost.row_bytes =
      static_cast<double>(cost.bytes) / static_cast<double>(std::max<int64_t>(1, column.rows()));
  return cost;
}

}  // namespace

size_t Costs::heaviest() const {
  const auto weight = [](const ColumnCost& c) { return std::pair(!c.layout.in_memory, c.bytes); };
  return std::ranges::max_element(columns, {}, weight) - columns.begin();
}

int64_t window_bytes(const Column& column, const ColumnCost& cost, int64_t rows, int64_t elements) {
  return decoded_bytes(column.field(), rows, elements) +
         std::llround(cost.layout.staging_bytes * static_cast<double>(rows));
}

Costs measure_costs(const Collator& collator, int64_t rows, const Batching& batching) {
  Costs costs{.rows = rows,
              .batch_rows = batching.usual_rows,
              .waiting = {batching.waiting_rows, batching.has_controls}};
  const int64_t most_rows = batching.most_rows;
  const int64_t columns = std::ssize(collator.columns());
  costs.batch_input = kBytesPerBatch * (1 + columns) + most_rows * bookkeeping_bytes(columns);
  std::vector<Extent> worst;
  for (const ColumnPtr& column : collator.columns()) {
    ColumnCost& cost = costs.columns.emplace_back(measure(*column));
    if (!cost.is_dense) cost.worst = batching.worst(*column);
    costs.batch_input += window_bytes(*column, cost, most_rows, cost.worst.elements);
    worst.push_back(cost.worst);
  }
  costs.batch_output = collator.bytes(most_rows, worst);
  return costs;
}

}  // namespace batchmill
