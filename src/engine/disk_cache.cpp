#include <algorithm>
#include <numeric>

#include "cache/cached_column.h"
#include "cache/fill.h"
#include "core/host.h"
#include "core/text.h"
#include "engine/planner.h"

// How a loader uses its DiskCache. The order was chosen without it, so the batches are the same.
namespace batchmill {
namespace {

// A smaller row takes longer to find in the cache than to decode in one pass over a local file.
constexpr double kLeastKeptRowBytes = 64;

bool gains_from_disk(const CostModel& model, size_t column) {
  const ColumnCost& cost = model.costs.columns[column];
  if (cost.layout.in_memory) return false;
  return !model.budget.resident[column] || cost.layout.remote ||
         cost.row_bytes >= kLeastKeptRowBytes || column == model.costs.heaviest();
}

}  // namespace

std::shared_ptr<const Collator> Planner::collator_over_cache() const {
  if (!disk_cache_) return collator_;
  std::vector<ColumnPtr> columns = model_.columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!gains_from_disk(model_, i)) continue;
    if (ColumnPtr cached =
            cache::cached_column(disk_cache_, columns[i], collator_->unselected(i))) {
      columns[i] = std::move(cached);
    } else if (i == model_.costs.heaviest()) {
      disk_cache_->keep_warning(cache::uncached_text(*columns[i]));
    }
  }
  return std::make_shared<const Collator>(collator_->reading(std::move(columns)));
}

// An exact shuffle would decode a chunk for each of its rows, so one pass in storage order pays
// within the first epoch. No batch exists yet, so it may use their memory.
Traffic Planner::fill_cache() const {
  Traffic traffic;
  if (!disk_cache_ || choice_.order.kind != Order::Kind::Exact || options_.sampler) return traffic;
  const auto& [columns, costs, budget, cores, reading] = model_;
  const cache::Means means{budget.memory - budget.scratch, reading.readers, reading.read_bytes,
                           options_.progress && ranks_.rank == 0};
  std::vector<size_t> lightest_first(columns.size());
  std::iota(lightest_first.begin(), lightest_first.end(), 0);
  std::ranges::stable_sort(lightest_first, {},
                           [&](size_t i) { return model_.costs.columns[i].bytes; });
  for (const size_t i : lightest_first) {
    const Layout& layout = costs.columns[i].layout;
    const bool reads_alone = layout.chunk_rows <= 1 && !layout.straddles && !layout.remote;
    if (!gains_from_disk(model_, i) || budget.resident[i] || reads_alone) continue;
    try {
      cache::fill(disk_cache_, columns[i], collator_->unselected(i), means, traffic);
    } catch (const FormatError&) {
      continue;  // It comes again with the first batch that needs the bad rows.
    }
  }
  return traffic;
}

void Planner::warn_of_cache() const {
  if (!disk_cache_) return;
  if (const std::optional<std::string> message = disk_cache_->take_warning()) warn(*message);
}

std::string Planner::explain_cache() const {
  const std::optional<int64_t> size = disk_cache_->size();
  std::string text = fmt::format("Disk cache: {} holds {} of {}", disk_cache_->path(),
                                 bytes_text(disk_cache_->used_bytes()),
                                 size ? bytes_text(*size) : "half of the disk's free space");
  for (size_t i = 0; i < model_.columns.size(); ++i) {
    const ColumnPtr& column = model_.columns[i];
    if (gains_from_disk(model_, i) &&
        !cache::cached_column(disk_cache_, column, collator_->unselected(i))) {
      text += "; " + cache::uncached_text(*column);
    }
  }
  return printable(text);
}

}  // namespace batchmill
