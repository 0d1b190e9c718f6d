// Dataset::read, which gathers rows like a batch but needs no engine.

#include <numeric>

#include "batchmill/dataset.h"
#include "collate/collator.h"
#include "core/host.h"
#include "dataset/table.h"

namespace batchmill {

Batch Dataset::read(std::span<const int64_t> rows, SparseOutput sparse) const {
  PlannedBatch wanted{{rows.begin(), rows.end()}};
  normalize_rows(wanted.rows, size());
  const std::vector<Run> runs = runs_of(wanted.rows);
  std::vector<int64_t> slots(rows.size());
  std::iota(slots.begin(), slots.end(), 0);
  const Collator collator(*table_, {.sparse = sparse});
  ReadJob job(heap());
  std::vector<Rows> decoded(collator.columns().size());
  std::vector<Picked> inputs(decoded.size());
  for (size_t i = 0; i < decoded.size(); ++i) {
    decoded[i] = request_rows(*collator.columns()[i], runs, job);
    inputs[i] = {&decoded[i], slots, true};
  }
  const int threads = usable_threads();
  job.run(threads);
  Executor executor(threads);
  Batch batch = collator.collate(wanted, inputs, heap(), executor);
  collator.pass_on_warnings();
  return batch;
}

}  // namespace batchmill
