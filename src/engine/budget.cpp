#include "engine/budget.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {
namespace {

constexpr int64_t kLeastReadBytes = 4 * kKiB;

// Whether keeping a column costs each rank less than reading it block by block.
bool suits_shards(const Costs& costs, size_t column, const Keeping& keeping) {
  const ColumnCost& own = costs.columns[column];
  const ColumnCost& heaviest = costs.columns[costs.heaviest()];
  if (keeping.shards == 1 || own.bytes <= heaviest.bytes / 20 / keeping.shards) return true;
  const double block_rows = keeping.block_rows > 0 ? static_cast<double>(keeping.block_rows)
                                                   : 4 * heaviest.layout.chunk_rows;
  return own.blocks_a_chunk(block_rows) >= keeping.shards;
}

void choose_residents(Budget& budget, const Costs& costs, const Keeping& keeping, int64_t room) {
  std::vector<size_t> on_disk;
  int64_t total = 0;
  for (size_t i = 0; i < costs.columns.size(); ++i) {
    if (costs.columns[i].layout.in_memory || costs.columns[i].is_drawn) continue;
    on_disk.push_back(i);
    total += std::min(costs.columns[i].bytes, room + 1);
  }
  const int64_t spare = room - std::max(2 * costs.batch_input, room / 64);
  const bool all_fit = total <= spare && std::ranges::none_of(costs.columns, &ColumnCost::is_drawn);
  const bool shards_apply = !all_fit || keeping.block_rows > 0;
  const int64_t most = all_fit ? total : std::min(spare, room / 4);
  std::ranges::stable_sort(on_disk, {}, [&](size_t i) { return costs.columns[i].bytes; });
  for (const size_t i : on_disk) {
    if (costs.columns[i].bytes > most - budget.resident_bytes) break;
    if (!all_fit && i == costs.heaviest()) break;
    if (shards_apply && !suits_shards(costs, i, keeping)) continue;
    budget.resident[i] = true;
    budget.resident_bytes += costs.columns[i].bytes;
  }
}

}  // namespace

double Budget::row_bytes(const Costs& costs) const {
  const int64_t read = std::ranges::count(resident, false);
  auto bytes = static_cast<double>(bookkeeping_bytes(read) +
                                   ceil_div(kBytesPerBatch * (1 + read), costs.batch_rows));
  for (size_t i = 0; i < resident.size(); ++i) {
    if (!resident[i]) bytes += costs.columns[i].row_bytes + costs.columns[i].layout.staging_bytes;
  }
  return bytes;
}

void refuse_memory(int64_t memory, int64_t batch_rows, int64_t needed) {
  const int64_t unit = needed > 4 * kMiB ? kMiB : kKiB;
  fail<ValueError>(
      "a memory budget of {} is too small: reading and gathering a batch of {} rows needs at least "
      "memory=\"{}{}\"; raise it, or use smaller batches or fewer fields",
      bytes_text(memory), batch_rows, ceil_div(needed, unit), unit == kMiB ? "MiB" : "KiB");
}

Budget divide_memory(int64_t memory, const Costs& costs, const Keeping& keeping) {
  Budget budget{memory};
  for (const ColumnCost& column : costs.columns) {
    budget.decode_bytes = std::max(budget.decode_bytes, column.layout.scratch_bytes);
  }
  const int64_t reader = budget.decode_bytes + kLeastReadBytes;
  int64_t spare = memory - costs.batch_output - costs.batch_input - reader;
  if (spare < 0) refuse_memory(memory, costs.batch_rows, memory - spare);
  // Each share starts from the least that it needs, and grows only from what is to spare.
  const auto grow = [&](int64_t least, int64_t wanted) {
    const int64_t more = std::clamp<int64_t>(wanted - least, 0, spare / 2);
    spare -= more;
    return least + more;
  };
  budget.output = grow(costs.batch_output, memory / 4);
  budget.scratch = grow(reader, std::clamp(4 * reader, memory / 8, memory / 4));

  const int64_t room = memory - budget.output - budget.scratch;
  budget.resident.resize(costs.columns.size());
  if (keeping.anything) choose_residents(budget, costs, keeping, room);
  budget.windows = room - budget.resident_bytes >= 2 * costs.batch_input ? 2 : 1;
  budget.window_bytes = (room - budget.resident_bytes) / budget.windows;
  return budget;
}

}  // namespace batchmill
