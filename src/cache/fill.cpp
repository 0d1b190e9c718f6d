#include "cache/fill.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "cache/cached_column.h"
#include "core/derived_column.h"
#include "core/progress.h"
#include "core/random.h"

namespace batchmill::cache {
namespace {

// Enough to keep many threads busy, and little enough for processes to share.
constexpr double kStepBytes = 64 * kMiB;
// What a step and its job keep for each row.
constexpr double kBookkeepingBytes = 64;

// The rows of a block, in parts that each fit in `memory`.
std::vector<std::vector<Run>> steps_of(const Column& column, const Blocks& blocks, int64_t block,
                                       double extra_bytes, int64_t memory) {
  std::vector<int64_t> rows(blocks.ends[block] - blocks.begin(block));
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = blocks.row_at(blocks.begin(block) + i);
  std::vector<int64_t> lengths(rows.size());
  if (column.field().kind != Kind::Dense) column.lengths(rows, lengths.data());
  const auto fixed = static_cast<double>(decoded_bytes(column.field(), 1, 0)) + extra_bytes;
  const auto element = static_cast<double>(decoded_bytes(column.field(), 0, 1));
  std::vector<std::vector<Run>> steps;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    for (double bytes = 0; end < rows.size(); ++end) {
      bytes += fixed + element * static_cast<double>(lengths[end]);
      if (bytes > static_cast<double>(memory) && end > first) break;
    }
    steps.push_back(runs_of(std::span(rows).subspan(first, end - first)));
  }
  return steps;
}

}  // namespace

bool fill(const CacheFolderPtr& folder, const ColumnPtr& column, codec::Unselected unselected,
          const Means& means, Traffic& traffic) {
  const ColumnPtr filling = filling_column(folder, column, unselected);
  if (!filling || column->rows() == 0) return filling != nullptr;
  require_plausible(*column, column->rows());
  const Layout layout = column->layout();
  const double extra_bytes = layout.staging_bytes + kBookkeepingBytes;
  const double row_bytes = mean_row_bytes(*column) + extra_bytes;
  // Blocks and rows can be larger than their mean.
  const double step_rows = std::min(0.8 * static_cast<double>(means.memory) / row_bytes,
                                    std::max(kStepBytes / row_bytes, layout.chunk_rows));
  const Blocks blocks = column->blocks(std::max<int64_t>(1, std::llround(step_rows)));

  // In orders of their own, processes seldom meet, and each skips what the others have done.
  std::vector<int64_t> order(blocks.count());
  std::iota(order.begin(), order.end(), 0);
  Random(key_of(getpid())).shuffle(order);

  std::optional<Progress> progress;
  if (means.progress) progress.emplace("caching", column->rows(), "rows");
  const int64_t failures = folder->failures();
  Arena arena;
  int64_t done = 0;
  for (const int64_t block : order) {
    for (const auto& runs : steps_of(*column, blocks, block, extra_bytes, means.memory)) {
      const int64_t count = rows_in(runs);
      arena.reset(std::min<int64_t>(means.memory, std::llround(1.25 * step_rows * row_bytes)),
                  means.memory);
      ReadJob job(arena, means.read_bytes);
      request_rows(*filling, runs, job);
      traffic += job.run(means.threads);
      if (folder->failures() > failures) return false;
      if (progress) progress->update(done += count, count);
    }
  }
  return true;
}

}  // namespace batchmill::cache
