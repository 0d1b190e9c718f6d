#include <algorithm>
#include <cmath>
#include <functional>

#include "cache/cached_column.h"
#include "cache/fill.h"
#include "cache/format.h"
#include "core/host.h"
#include "core/text.h"
#include "engine/planner.h"
#include "engine/single_rows.h"

// How a loader uses its DiskCache. The order was chosen without it, so the batches are the same.
namespace batchmill {
namespace {

// A smaller row takes longer to find in the cache than to decode in one pass over a local file.
constexpr double kLeastKeptRowBytes = 64;

// Each entry holds a file open, and the process needs its descriptors for the sources.
constexpr size_t kMostColumns = 128;

// The columns that go through the cache, the heaviest first.
std::vector<size_t> columns_to_cache(const CostModel& model) {
  const size_t heaviest = model.costs.heaviest();
  std::vector<size_t> chosen;
  for (size_t i = 0; i < model.columns.size(); ++i) {
    const ColumnCost& cost = model.costs.columns[i];
    const bool gains = !model.budget.resident[i] || cost.layout.remote ||
                       cost.row_bytes >= kLeastKeptRowBytes || i == heaviest;
    if (gains && !cost.layout.in_memory && !cost.is_drawn) chosen.push_back(i);
  }
  std::ranges::stable_sort(chosen, std::greater{},
                           [&](size_t i) { return model.costs.columns[i].bytes; });
  chosen.resize(std::min(chosen.size(), kMostColumns));
  return chosen;
}

// About what the cache needs for the columns that each epoch reads.
int64_t needed_bytes(const CostModel& model) {
  double row_bytes = 0;
  for (const size_t i : columns_to_cache(model)) {
    if (model.budget.resident[i]) continue;
    row_bytes += model.costs.columns[i].record_bytes + sizeof(cache::Place);
  }
  return std::llround(row_bytes * static_cast<double>(model.costs.rows));
}

}  // namespace

std::shared_ptr<const Collator> Planner::collator_over_cache() const {
  if (!disk_cache_) return collator_;
  std::vector<ColumnPtr> columns = model_.columns;
  for (const size_t i : columns_to_cache(model_)) {
    if (ColumnPtr cached =
            cache::cached_column(disk_cache_, columns[i], collator_->unselected(i))) {
      columns[i] = std::move(cached);
    } else if (i == model_.costs.heaviest()) {
      disk_cache_->keep_warning(cache::uncached_text(*columns[i]));
    }
  }
  return std::make_shared<const Collator>(collator_->reading(std::move(columns)));
}

bool Planner::fills_cache() const {
  return disk_cache_ && choice_.order.kind == Order::Kind::Exact && !options_.sampler;
}

bool Planner::expects_whole_cache() const {
  if (!fills_cache() || needed_bytes(model_) > disk_cache_->size().value_or(INT64_MAX))
    return false;
  return std::ranges::all_of(columns_to_cache(model_), [&](size_t i) {
    return model_.budget.resident[i] ||
           cache::cached_column(disk_cache_, model_.columns[i], collator_->unselected(i));
  });
}

// An exact shuffle would decode a chunk for each of its rows, so one pass in storage order pays
// within the first epoch. No batch exists yet, so it may use their memory.
Traffic Planner::fill_cache(const CostModel& model) const {
  Traffic traffic;
  if (!fills_cache()) return traffic;
  const auto& [columns, costs, budget, cores, reading] = model;
  const cache::Means means{budget.memory - budget.scratch, reading.readers, reading.read_bytes,
                           options_.progress && ranks_.rank == 0};
  std::vector<size_t> lightest_first = columns_to_cache(model_);
  std::ranges::reverse(lightest_first);
  bool is_whole = true;
  for (const size_t i : lightest_first) {
    if (budget.resident[i] || reads_alone(costs.columns[i])) continue;
    try {
      is_whole &= cache::fill(disk_cache_, columns[i], collator_->unselected(i), means, traffic);
    } catch (const FormatError&) {
      is_whole = false;  // It comes again with the first batch that needs the bad rows.
    }
  }
  cache_is_whole_ = is_whole;
  return traffic;
}

// A disk gives blocks much faster than single rows, so an order of blocks keeps to them unless the
// rows are in the system's memory.
bool Planner::reads_rows_from_cache(const CostModel& model, const Order& order) const {
  if (cache_is_whole_ && order.kind == Order::Kind::Exact) return true;
  if (!disk_cache_ || model.holds_everything()) return false;
  const std::vector<size_t> cached = columns_to_cache(model_);
  for (size_t i = 0; i < model.columns.size(); ++i) {
    if (model.holds(i)) continue;
    const ColumnCost& cost = model.costs.columns[i];
    if (cost.row_bytes < kLeastApartRowBytes || std::ranges::count(cached, i) == 0 ||
        !cache::is_at_hand(disk_cache_, model.columns[i], collator_->unselected(i))) {
      return false;
    }
  }
  return true;
}

CostModel Planner::over_whole_cache(CostModel model) const {
  for (const size_t i : columns_to_cache(model_)) {
    Layout& layout = model.costs.columns[i].layout;
    layout.chunk_rows = 1;
    layout.straddles = layout.remote = false;
  }
  for (size_t i = 0; i < model.columns.size(); ++i) {
    if (!model.budget.resident[i] && !reads_alone(model.costs.columns[i])) return model;
  }
  return model.heaviest().row_bytes < kLeastApartRowBytes ? model : reading_single_rows(model);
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
  if (const int64_t needed = needed_bytes(model_); size && needed > *size) {
    text += fmt::format("; all rows would take about {}, so some are decoded in each epoch",
                        bytes_text(needed));
  }
  for (const size_t i : columns_to_cache(model_)) {
    const ColumnPtr& column = model_.columns[i];
    if (!cache::cached_column(disk_cache_, column, collator_->unselected(i))) {
      text += "; " + cache::uncached_text(*column);
    }
  }
  return printable(text);
}

}  // namespace batchmill
