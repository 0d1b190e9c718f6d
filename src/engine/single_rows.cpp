#include "engine/single_rows.h"

#include <algorithm>

#include "io/file_source.h"
#include "io/page_cache.h"

namespace batchmill {
namespace {

// From this size on, a batch is worth a read of its own.
constexpr int64_t kLeastOwnBatchBytes = 256 * kKiB;
// A smaller source may only describe the rows, as the document of a Zarr array does.
constexpr int64_t kLeastSourceBytes = kMiB;

// A read that is planned, and never run, tells which files a sample of the rows lies in.
bool lies_in_page_cache(const Column& column) try {
  std::vector<Run> runs;
  for (int64_t i = 0; i < std::min(kPageCacheSamples, column.rows()); ++i) {
    runs.push_back({share(column.rows(), i, kPageCacheSamples), 1, i});
  }
  ReadJob job(heap());
  const Rows unread = request_rows(column, runs, job);
  const std::set<SourcePtr>& sources = job.watched();
  return !sources.empty() && std::ranges::all_of(sources, [&](const SourcePtr& source) {
    return source->size() >= kLeastSourceBytes &&
           seems_in_memory(*source, ceil_div(kPageCacheSamples, std::ssize(sources)));
  });
} catch (const FormatError&) {
  return false;  // It comes again with the first batch that needs those rows.
}

}  // namespace

bool has_rows_at_hand(const CostModel& model) {
  if (model.holds_everything()) return false;
  for (size_t i = 0; i < model.columns.size(); ++i) {
    if (model.holds(i)) continue;
    const ColumnCost& cost = model.costs.columns[i];
    // Large rows are read alone in any case.
    if (!reads_alone(cost) || cost.row_bytes < 2 * kLeastApartRowBytes || cost.has_large_rows() ||
        !lies_in_page_cache(*model.columns[i])) {
      return false;
    }
  }
  return true;
}

CostModel reading_single_rows(CostModel model) {
  Budget& budget = model.budget;
  budget.reads_single_rows = true;
  const int64_t batch = model.costs.batch_input;
  // Indices that are handed out are up to twice as wide, and their buffers are rounded up.
  const int64_t fitting = budget.windows * budget.window_bytes / (2 * batch);
  if (batch >= kLeastOwnBatchBytes && fitting >= 2) {
    budget.reads_batches = true;
    budget.windows = static_cast<int>(std::min<int64_t>(fitting, model.cores + 1));
    budget.window_bytes = 2 * batch;
  } else {
    budget.window_bytes =
        std::min(budget.window_bytes, std::max(2 * kMiB, 2 * batch) * model.cores);
  }
  return model;
}

}  // namespace batchmill
