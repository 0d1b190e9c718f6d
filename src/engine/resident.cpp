#include "engine/resident.h"

#include <algorithm>

namespace batchmill {
namespace {

// Enough requests at once to hide a network's latency.
constexpr int kRemoteReaders = 32;

}  // namespace

Reading size_reading(const Costs& costs, const Budget& budget, int threads) {
  const bool remote =
      std::ranges::any_of(costs.columns, [](const ColumnCost& c) { return c.layout.remote; });
  Reading reading{remote ? std::max(threads, kRemoteReaders) : threads};
  const int64_t for_reads = budget.scratch / reading.threads - budget.decode_bytes;
  reading.read_bytes = std::clamp(for_reads, 64 * kKiB, remote ? 4 * kMiB : 512 * kKiB);
  reading.read_bytes = std::min(reading.read_bytes, budget.scratch - budget.decode_bytes);
  reading.readers = static_cast<int>(std::clamp<int64_t>(
      budget.scratch / (budget.decode_bytes + reading.read_bytes), 1, reading.threads));
  return reading;
}

Resident load_resident(const Collator& collator, const Costs& costs, const Budget& budget,
                       const Reading& reading) {
  const auto& columns = collator.columns();
  Resident resident{std::vector<std::optional<Rows>>(columns.size())};
  const Run all{0, costs.rows, 0};
  double staging = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!budget.resident[i]) continue;
    resident.columns[i] = allocate_rows(*columns[i], {&all, 1}, heap());
    staging += costs.columns[i].layout.staging_bytes;
  }
  // No batch exists yet, so staged rows may use the memory that is set aside for batches.
  const auto step =
      static_cast<int64_t>(std::clamp(static_cast<double>(budget.output) / std::max(staging, 1e-9),
                                      1.0, static_cast<double>(kGiB)));
  try {
    for (int64_t first = 0; first < costs.rows; first += step) {
      ReadJob job(heap(), reading.read_bytes);
      const Run run{first, std::min(step, costs.rows - first), first};
      for (size_t i = 0; i < columns.size(); ++i) {
        if (const auto& rows = resident.columns[i]) columns[i]->read({&run, 1}, {*rows}, job);
      }
      resident.traffic += job.run(reading.readers);
      resident.sources.insert(job.watched().begin(), job.watched().end());
    }
  } catch (const FormatError&) {
    return {std::vector<std::optional<Rows>>(columns.size())};
  }
  return resident;
}

}  // namespace batchmill
