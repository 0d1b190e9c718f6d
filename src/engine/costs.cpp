#include "engine/costs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "core/host.h"

namespace batchmill {
namespace {

ColumnCost measure(const Column& column, int64_t batch_rows) {
  ColumnCost cost{column.layout(), column.field().kind == Kind::Dense};
  int64_t elements = 0;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> longest;
  std::vector<int64_t> rows;
  std::vector<int64_t> lengths;
  for (int64_t first = 0; !cost.is_dense && first < column.rows(); first += std::ssize(rows)) {
    check_interrupt();
    rows.resize(std::min<int64_t>(65536, column.rows() - first));
    lengths.resize(rows.size());
    std::iota(rows.begin(), rows.end(), first);
    column.lengths(rows, lengths.data());
    for (const int64_t length : lengths) {
      elements += length;
      if (std::ssize(longest) == batch_rows && length <= longest.top()) continue;
      longest.push(length);
      if (std::ssize(longest) > batch_rows) longest.pop();
    }
  }
  for (; !longest.empty(); longest.pop()) cost.worst.elements += cost.worst.longest = longest.top();
  cost.bytes = decoded_bytes(column.field(), column.rows(), elements);
  cost.row_bytes =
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

Costs measure_costs(const Collator& collator, int64_t rows, int64_t batch_rows) {
  Costs costs{rows, std::max<int64_t>(1, batch_rows)};
  const int64_t columns = std::ssize(collator.columns());
  costs.batch_input =
      kBytesPerBatch * (1 + columns) + costs.batch_rows * bookkeeping_bytes(columns);
  std::vector<Extent> worst;
  for (const ColumnPtr& column : collator.columns()) {
    const ColumnCost& cost = costs.columns.emplace_back(measure(*column, costs.batch_rows));
    costs.batch_input += window_bytes(*column, cost, costs.batch_rows, cost.worst.elements);
    worst.push_back(cost.worst);
  }
  costs.batch_output = collator.bytes(costs.batch_rows, worst);
  return costs;
}

}  // namespace batchmill
