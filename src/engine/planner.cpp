#include "engine/planner.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/host.h"
#include "core/labels.h"
#include "dataset/table.h"
#include "engine/fingerprint.h"
#include "plan/token_schedule.h"

namespace batchmill {
namespace {

// The class of each row, and the weight that makes all classes equally likely.
struct Balance {
  std::vector<int64_t> codes;
  std::vector<double> weights;
  int64_t classes = 0;
};

Balance balance_by(const Dataset& dataset, const std::string& name) {
  const Column& column = *dataset.table().column(name);
  Balance balance{read_coded(column).codes};
  std::unordered_map<int64_t, int64_t> counts;
  for (const int64_t code : balance.codes) ++counts[code];
  // A row with no label belongs to no class, and is never drawn.
  counts.erase(-1);
  if (counts.empty()) fail<ValueError>("cannot balance by '{}': no row has a label", name);
  balance.classes = std::ssize(counts);
  balance.weights.reserve(balance.codes.size());
  for (const int64_t code : balance.codes) {
    const auto count = counts.find(code);
    balance.weights.push_back(count == counts.end() ? 0 : 1 / static_cast<double>(count->second));
  }
  return balance;
}

// Sorting scatters each batch over its section, so a section has to fit in a window. As with
// blocks, there is room for longer rows than the mean.
int64_t sorted_window_rows(const Costs& costs, const Budget& budget) {
  const double fitting = static_cast<double>(budget.window_bytes) / budget.row_bytes(costs);
  return std::max(costs.batch_rows, static_cast<int64_t>(0.9 * fitting));
}

}  // namespace

Collator make_collator(const Dataset& dataset, const LoaderOptions& options, bool read_lengths) {
  return {dataset.table(),
          {options.transforms, options.sparse, true, options.row_field, token_rule(options),
           read_lengths}};
}

Planner::Planner(Dataset dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)) {
  check_options(dataset_, options_);
  ranks_ = find_ranks(options_);
  collator_ = std::make_shared<const Collator>(make_collator(dataset_, options_));
  const int64_t epoch_rows = options_.epoch_rows.value_or(dataset_.size());
  if (const std::optional<TokenRule>& rule = collator_->tokens()) {
    tokens_.emplace(*rule, dataset_.table().column(rule->options.field),
                    options_.weights || options_.balance);
    costs_ = measure_costs(*collator_, *tokens_);
  } else {
    costs_ = measure_costs(*collator_, dataset_.size(), std::min(options_.batch_size, epoch_rows));
  }
  const auto* blocks = std::get_if<BlockShuffle>(&options_.shuffle);
  const bool may_use_lanes = blocks || std::get<Shuffle>(options_.shuffle) == Shuffle::Auto;
  budget_ = divide_memory(
      options_.memory, costs_,
      {options_.cache, may_use_lanes ? ranks_.world_size : 1, blocks ? blocks->block_rows : 0});
  if (options_.balance) classes_ = balance_by(dataset_, *options_.balance).classes;
  choice_ = choose_order(options_, costs_, budget_, ranks_.world_size, classes_);
  if (!tokens_) return;
  const TokenBudget& asked = tokens_->rule.options;
  if (choice_.order.kind == Order::Kind::Stored && asked.sort &&
      !budget_.holds_everything(costs_)) {
    choice_.order.window_rows = sorted_window_rows(costs_, budget_);
  }
  if (tokens_->overlong_rows > 0 && asked.overlong != Overlong::Split)
    warn(tokens_->overlong_text());
}

Reading Planner::reading() const {
  return size_reading(costs_, budget_, options_.threads ? *options_.threads : usable_threads());
}

int64_t Planner::carry_bytes() const {
  const ColumnCost& heaviest = costs_.columns[costs_.heaviest()];
  if (!heaviest.is_dense || budget_.holds_everything(costs_) || options_.sampler ||
      choice_.order.kind == Order::Kind::Exact) {
    return 0;
  }
  const Reading own = reading();
  const int64_t unused = budget_.scratch - own.readers * (budget_.decode_bytes + own.read_bytes);
  const auto band = static_cast<int64_t>(heaviest.layout.band_rows * budget_.row_bytes(costs_));
  const bool pays =
      heaviest.layout.band_rows >= 2 && band >= budget_.window_bytes / 16 && unused >= band / 4;
  return pays ? std::min(unused, band) : 0;
}

Position Planner::continued(Position position) const {
  if (position.stints.empty()) position.order = choice_.order;
  if (position.stints.empty() || position.stints.back().world_size != ranks_.world_size) {
    position.stints.push_back({ranks_.world_size});
  }
  return position;
}

SchedulePtr Planner::schedule(const Position& position) const {
  Position start = position;
  start.stints.back().steps = 0;
  {
    const std::lock_guard lock(latest_mutex_);
    const Position& latest = latest_position_;
    if (latest.epoch == start.epoch && latest.stints == start.stints &&
        latest.order == start.order) {
      return latest_schedule_;
    }
  }
  SchedulePtr made = plan(start.order).schedule(start.epoch, start.stints);
  const std::lock_guard lock(latest_mutex_);
  latest_position_ = std::move(start);
  latest_schedule_.swap(made);
  return latest_schedule_;
}

Plan Planner::plan(const Order& order) const {
  if (order != choice_.order) return make_plan(order);
  return own_plan_.get([&] { return make_plan(order); });
}

Plan Planner::make_plan(const Order& order) const {
  Plan plan{order, options_.seed, options_.epoch_rows.value_or(dataset_.size())};
  plan.classes = classes_;
  plan.even = options_.shard != Shard::Uneven;
  plan.drop_last = options_.drop_last;
  plan.cut = [size = options_.batch_size](SequencePtr sequence, const Dealing& dealing) {
    return fixed_size_schedule(std::move(sequence), size, dealing);
  };
  if (tokens_) {
    const auto lengths = [column = tokens_->column](std::span<const int64_t> rows, int64_t* out) {
      axis_lengths(*column, rows, out);
    };
    // Each thread holds the lengths of a window. With more, those would outweigh the window.
    const int threads = std::min(4, options_.threads ? *options_.threads : usable_threads());
    const TokenCutter cutter{tokens_->rule, lengths, order.kind != Order::Kind::Stored, threads};
    plan.cut = [cutter](SequencePtr sequence, const Dealing& dealing) {
      return token_schedule(std::move(sequence), cutter, dealing);
    };
  }
  if (order.kind == Order::Kind::Blocks) {
    const Column& heaviest = *collator_->columns()[costs_.heaviest()];
    plan.blocks = std::make_shared<const Blocks>(heaviest.blocks(order.block_rows));
  }
  if (options_.weights) {
    plan.weights = std::make_shared<WeightedRows>(*options_.weights, Shape(), plan.blocks);
  } else if (options_.balance) {
    const Balance balance = balance_by(dataset_, *options_.balance);
    plan.weights = std::make_shared<WeightedRows>(balance.weights, balance.codes, plan.blocks);
  }
  return plan;
}

Fingerprint Planner::fingerprint(const Position& position) const {
  Fingerprint print = fingerprint_.get([&] { return fingerprint_of(dataset_, options_); });
  if (tokens_) add_token_batching(*tokens_, print);
  if (!position.stints.empty() && position.order.kind == Order::Kind::Blocks) {
    print["chunk layout"] = digest_of(*plan(position.order).blocks);
  }
  return print;
}

// A larger window pays only where it lets more rows share a chunk or a read. Elsewhere a small one
// gives the first batch sooner, and stays in the cache.
int64_t Planner::useful_window_bytes(const EngineSetup& setup) const {
  const bool in_order = choice_.order.kind == Order::Kind::Stored && !options_.sampler;
  double bytes = 0;
  bool all_apart = true;
  for (size_t i = 0; i < costs_.columns.size(); ++i) {
    const ColumnCost& column = costs_.columns[i];
    if (setup.resident.holds(i) || column.layout.in_memory) continue;
    const bool apart = column.layout.band_rows < 1.5 && column.row_bytes >= 16 * kKiB;
    all_apart &= apart && column.is_dense;
    const bool in_windows = choice_.order.window_rows > 0;
    if (column.layout.remote || in_windows || (!in_order && !apart)) return budget_.window_bytes;
    bytes = std::max({bytes, 16 * column.layout.band_rows * budget_.row_bytes(costs_),
                      static_cast<double>(4 * kMiB * setup.reading.threads)});
  }
  // A window of one batch is read straight into that batch, and this one keeps all threads busy.
  if (bytes > 0 && all_apart && costs_.batch_input >= kMiB * setup.reading.threads) return 0;
  const int64_t least = std::max(256 * kKiB, 2 * costs_.batch_input * setup.reading.threads);
  const bool all_resident = std::ranges::all_of(setup.resident.columns,
                                                [](const auto& rows) { return rows.has_value(); });
  bytes = std::max(bytes,
                   static_cast<double>(all_resident ? 256 * kKiB * setup.reading.threads : least));
  return static_cast<int64_t>(std::min(bytes, static_cast<double>(budget_.window_bytes)));
}

std::shared_ptr<const EngineSetup> Planner::make_setup(std::shared_ptr<TrafficMeter> meter) const {
  auto setup = std::make_shared<EngineSetup>(EngineSetup{collator_, costs_, budget_, reading()});
  setup->resident = load_resident(*collator_, costs_, budget_, setup->reading);
  setup->window_bytes = useful_window_bytes(*setup);
  if (const int64_t bytes = carry_bytes(); bytes > 0) {
    const size_t heaviest = costs_.heaviest();
    setup->bands = collator_->columns()[heaviest]->blocks(
        std::llround(costs_.columns[heaviest].layout.band_rows));
    // Through a view that reorders its rows, a row's number does not tell its band.
    if (!setup->bands.order) setup->carry_bytes = bytes;
  }
  setup->meter = std::move(meter);
  setup->meter->add(setup->resident.traffic);
  return setup;
}

}  // namespace batchmill
