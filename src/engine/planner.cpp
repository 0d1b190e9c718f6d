#include "engine/planner.h"

#include "core/host.h"
#include "dataset/table.h"

namespace batchmill {

Collator make_collator(const Dataset& dataset, const LoaderOptions& options, bool read_lengths) {
  return {dataset.table(),
          {options.transforms, options.sparse, true, options.row_field, token_rule(options),
           read_lengths}};
}

Planner::Planner(Dataset dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)) {
  check_options(dataset_, options_);
  if (const std::optional<DiskCache>& disk = options_.disk_cache) {
    disk_cache_ = std::make_shared<cache::CacheFolder>(disk->folder, disk->size);
    options_.cache = true;
  }
  ranks_ = find_ranks(options_);
  collator_ = std::make_shared<const Collator>(make_collator(dataset_, options_));
  const int threads = options_.threads ? *options_.threads : usable_threads();
  population_.rows = options_.epoch_rows.value_or(dataset_.size());
  if (const std::optional<TokenRule>& rule = collator_->tokens()) {
    batching_ = token_batching(*rule, dataset_.table().column(rule->options.field),
                               options_.weights || options_.balance, threads);
  } else {
    batching_ = options_.sampler ? row_list_batching(options_, dataset_.size())
                                 : fixed_size_batching(options_.batch_size, population_.rows);
  }

  const Costs costs = measure_costs(*collator_, dataset_.size(), batching_);
  const auto* blocks = std::get_if<BlockShuffle>(&options_.shuffle);
  const bool may_shard = blocks || std::get<Shuffle>(options_.shuffle) == Shuffle::Auto;
  const Budget budget = divide_memory(
      options_.memory, costs,
      {options_.cache, may_shard ? ranks_.world_size : 1, blocks ? blocks->block_rows : 0});
  model_ = {collator_->columns(), costs, budget, size_reading(costs, budget, threads)};

  population_.heaviest = model_.columns[costs.heaviest()];
  if (options_.balance) {
    population_.labels = dataset_.table().column(*options_.balance);
    population_.classes = count_classes(*population_.labels, *options_.balance);
  }
  choice_ = choose_order(options_, model_, ranks_.world_size, population_.classes);
}

Position Planner::continued(Position position) const {
  if (position.phases.empty()) position.order = choice_.order;
  if (position.phases.empty() || position.phases.back().world_size != ranks_.world_size) {
    position.phases.push_back({ranks_.world_size});
  }
  return position;
}

Sampling Planner::sampling(const Order& order) const {
  const auto make = [&] { return make_sampling(order, population_); };
  return order == choice_.order ? own_sampling_.get(make) : make();
}

SchedulePtr Planner::schedule(Position position) const {
  if (!batching_.cut) return nullptr;
  position.phases.back().steps = 0;
  std::unique_lock lock(latest_mutex_);
  if (latest_position_ == position) return latest_schedule_;
  lock.unlock();
  SchedulePtr made = make_schedule(sampling(position.order), batching_, options_, position);
  lock.lock();
  latest_position_ = std::move(position);
  return latest_schedule_ = std::move(made);
}

std::optional<int64_t> Planner::steps(const Position& position) const {
  if (!batching_.cut) return std::nullopt;
  return position.steps() - position.phases.back().steps + schedule(position)->steps(ranks_.rank);
}

BatchSource Planner::batches(const Position& position) const {
  int64_t step = position.phases.back().steps;
  if (batching_.stream) return batching_.stream(position.epoch, step);
  return [all = schedule(position), rank = ranks_.rank, step]() mutable {
    std::vector<PlannedBatch> next;
    if (step < all->steps(rank)) next = all->batches_from(rank, step);
    step += std::ssize(next);
    return next;
  };
}

Fingerprint Planner::fingerprint(const Position& position) const {
  Fingerprint print = fingerprint_.get([&] {
    Fingerprint always = fingerprint_of(dataset_, options_);
    always.merge(Fingerprint(batching_.identity));
    sampling(choice_.order).identify(always);
    return always;
  });
  if (!position.phases.empty()) print.merge(sampling(position.order).layout);
  return print;
}

std::shared_ptr<const EngineSetup> Planner::make_setup(std::shared_ptr<TrafficMeter> meter) const {
  const auto& [columns, costs, budget, reading] = model_;
  meter->add(fill_cache());
  auto setup =
      std::make_shared<EngineSetup>(EngineSetup{collator_over_cache(), costs, budget, reading});
  setup->resident = load_resident(*setup->collator, costs, budget, reading);
  setup->window_bytes = model_.useful_window_bytes(read_order(), setup->resident);
  setup->read_ahead_bytes = model_.read_ahead_bytes(read_order());
  if (setup->read_ahead_bytes > 0) setup->chunks = model_.chunks(costs.heaviest());
  setup->meter = std::move(meter);
  setup->meter->add(setup->resident.traffic);
  return setup;
}

}  // namespace batchmill
