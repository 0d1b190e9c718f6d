#include "engine/resident.h"

#include <algorithm>
#include <atomic>

#include "engine/records.h"

namespace batchmill {
namespace {

// Enough requests at once to hide a network's latency.
constexpr int kRemoteReaders = 32;

void read_into(Resident& resident, ReadJob& job, const Reading& reading) {
  resident.traffic += job.run(reading.readers);
  resident.sources.insert(job.watched().begin(), job.watched().end());
}

void load_plain(const Collator& collator, const Costs& costs, const Budget& budget,
                const Reading& reading, Resident& resident) {
  const auto& columns = collator.columns();
  const Run all{0, costs.rows, 0};
  double staging = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!budget.resident[i] || budget.packs(i)) continue;
    resident.columns[i].plain = allocate_rows(*columns[i], {&all, 1}, heap());
    staging += costs.columns[i].layout.staging_bytes;
  }
  // No batch exists yet, so staged rows may use the memory that is set aside for batches.
  const auto step =
      static_cast<int64_t>(std::clamp(static_cast<double>(budget.output) / std::max(staging, 1e-9),
                                      1.0, static_cast<double>(kGiB)));
  for (int64_t first = 0; first < costs.rows; first += step) {
    ReadJob job(heap(), reading.read_bytes);
    const Run run{first, std::min(step, costs.rows - first), first};
    for (size_t i = 0; i < columns.size(); ++i) {
      if (const auto& rows = resident.columns[i].plain) columns[i]->read({&run, 1}, {*rows}, job);
    }
    read_into(resident, job, reading);
  }
}

// The rows from `first` on that fit in `bytes` when they are decoded; at least one.
Run rows_that_fit(const Column& column, const ColumnCost& cost, int64_t first, int64_t bytes) {
  Run run{first, 0, 0};
  for (int64_t row = first, length = 0; row < column.rows(); ++row, ++run.count) {
    column.lengths({&row, 1}, &length);
    bytes -= window_bytes(column, cost, 1, length);
    if (bytes < 0 && run.count > 0) break;
  }
  return run;
}

// Returns whether all rows fitted.
bool load_packed(const Collator& collator, size_t index, const ColumnCost& cost,
                 const Budget& budget, const Reading& reading, Resident& resident) {
  const Column& column = *collator.columns()[index];
  std::vector<const std::byte*>& records = resident.columns[index].records;
  records.resize(column.rows());
  RowPool& pool = *resident.packed;
  // Enough for all threads and to make the chunks at a step's edges few, but no more.
  const auto useful = static_cast<int64_t>(64 * cost.layout.chunk_rows * cost.row_bytes);
  const int64_t step_bytes = std::min(budget.output, std::max(useful, 8 * kMiB * reading.threads));
  Executor executor(reading.threads);
  Arena arena;
  std::atomic<bool> fits = true;
  for (Run run{}; fits && run.row + run.count < column.rows();) {
    run = rows_that_fit(column, cost, run.row + run.count, step_bytes);
    arena.reset(step_bytes + kBytesPerBatch, budget.output);
    ReadJob job(arena, reading.read_bytes);
    const DecodedColumn decoded{index, request_rows(column, {&run, 1}, job)};
    read_into(resident, job, reading);
    BatchContext{0, heap(), executor}.share(run.count, step_bytes, [&](const Ranges& ranges) {
      RecordWriter writer(collator, {&decoded, 1});
      const std::function allocate = [&](int64_t bytes) {
        return pool.allocate(0, bytes, pool.capacity());
      };
      for_each_in(ranges, [&](int64_t slot) {
        records[run.row + slot] = writer.write(slot, allocate);
        if (!records[run.row + slot]) fits = false;
      });
    });
  }
  return fits;
}

}  // namespace

Reading size_reading(const Costs& costs, const Budget& budget, int threads) {
  const bool remote =
      std::ranges::any_of(costs.columns, [](const ColumnCost& c) { return c.layout.remote; });
  // A pool has less scratch. Fewer readers then fetch a block in one request each, not in several.
  const int64_t afforded = budget.pool.bytes > 0 ? budget.scratch / kMiB : kRemoteReaders;
  const auto readers = std::clamp<int64_t>(afforded, kRemoteReaders / 2, kRemoteReaders);
  Reading reading{remote ? std::max(threads, static_cast<int>(readers)) : threads};
  const int64_t for_reads = budget.scratch / reading.threads - budget.decode_bytes;
  reading.read_bytes = std::clamp(for_reads, 64 * kKiB, remote ? 4 * kMiB : 512 * kKiB);
  reading.read_bytes = std::min(reading.read_bytes, budget.scratch - budget.decode_bytes);
  reading.readers = static_cast<int>(std::clamp<int64_t>(
      budget.scratch / (budget.decode_bytes + reading.read_bytes), 1, reading.threads));
  return reading;
}

Resident load_resident(const Collator& collator, const Costs& costs, const Budget& budget,
                       const Reading& reading) {
  const auto nothing = [&] { return Resident{std::vector<Resident::Kept>(costs.columns.size())}; };
  Resident resident = nothing();
  // Packed rows may also use the room of the windows, since nothing is left to read.
  int64_t room = budget.resident_bytes + budget.windows * budget.window_bytes - costs.batch_input;
  double record_bytes = 0;
  for (size_t i = 0; i < costs.columns.size(); ++i) {
    if (!budget.resident[i]) continue;
    room -= budget.packs(i) ? costs.rows * int64_t{sizeof(std::byte*)} : costs.columns[i].bytes;
    if (budget.packs(i)) record_bytes = std::max(record_bytes, costs.columns[i].record_bytes);
  }
  if (record_bytes > 0)
    resident.packed = std::make_unique<RowPool>(room, std::llround(record_bytes));
  try {
    load_plain(collator, costs, budget, reading, resident);
    for (size_t i = 0; i < costs.columns.size(); ++i) {
      if (budget.packs(i) &&
          !load_packed(collator, i, costs.columns[i], budget, reading, resident)) {
        return {.columns = nothing().columns, .traffic = resident.traffic, .overflowed = true};
      }
    }
  } catch (const FormatError&) {
    return nothing();
  }
  return resident;
}

}  // namespace batchmill
