#include "engine/setup.h"

#include <numeric>

#include "engine/records.h"

namespace batchmill {

Request weigh(PlannedBatch planned, int64_t number, const EngineSetup& setup) {
  const auto& columns = setup.collator->columns();
  const int64_t rows = std::ssize(planned.rows);
  std::vector<Extent> extents(columns.size());
  int64_t read = 0;
  int64_t bytes = 0;
  int64_t unpacked = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnCost& cost = setup.costs.columns[i];
    if (!cost.is_dense) extents[i] = extent_of(*columns[i], planned.rows);
    const bool resident = setup.resident->holds(i);
    if (resident ? !setup.resident->columns[i].plain : setup.budget.pool.bytes > 0) {
      unpacked += unpacked_bytes(columns[i]->field(), rows, extents[i].elements);
    }
    if (resident) continue;
    ++read;
    bytes += window_bytes(*columns[i], cost, rows, extents[i].elements);
  }
  bytes += kBytesPerBatch * (1 + read) + rows * bookkeeping_bytes(read);
  return {std::move(planned), number, bytes, setup.collator->bytes(rows, extents), unpacked};
}

Batch collate(const Request& request, const EngineSetup& setup, Allocator& memory,
              Executor& executor, const std::function<Picked(size_t, Rows&)>& input) {
  const std::vector<int64_t>& rows = request.planned.rows;
  const auto& columns = setup.collator->columns();
  std::vector<Rows> rooms(columns.size());
  std::vector<Picked> inputs(columns.size());
  std::vector<int64_t> in_order;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Resident::Kept& kept = setup.resident->columns[i];
    if (kept.plain) {
      inputs[i] = {&*kept.plain, rows};
    } else if (kept.records.empty()) {
      inputs[i] = input(i, rooms[i]);
    } else {
      std::vector<const std::byte*> records(rows.size());
      for (size_t at = 0; at < rows.size(); ++at) records[at] = kept.records[rows[at]];
      rooms[i] = unpack_column(columns[i]->field(), records, {0, memory, executor});
      inputs[i] = {&rooms[i]};
    }
    if (inputs[i].rows != &rooms[i]) continue;
    in_order.resize(rows.size());
    std::iota(in_order.begin(), in_order.end(), 0);
    inputs[i] = {&rooms[i], in_order, true};
  }
  return setup.collator->collate(request.planned, inputs, memory, executor);
}

}  // namespace batchmill
