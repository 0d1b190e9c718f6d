#include "engine/planner.h"

#include "cache/kept_lengths.h"
#include "core/host.h"
#include "dataset/claims.h"
#include "dataset/combinations.h"
#include "dataset/table.h"
#include "engine/single_rows.h"
#include "plan/mixture.h"
#include "plan/row_weights.h"

namespace batchmill {
namespace {

// Planning reads every length and label, and a shuffle lists every block.
void check_claims(const Table& table, const LoaderOptions& options) {
  const auto* shuffle = std::get_if<Shuffle>(&options.shuffle);
  for (const auto& [name, column] : table.columns) {
    if (column->field().kind != Kind::Dense || options.balance == name ||
        (options.shares && options.shares->field == name)) {
      require_plausible(*column, column->rows());
    } else if (!shuffle || *shuffle != Shuffle::Off) {
      require_plausible_pass(*column);
    }
  }
}

std::shared_ptr<const Mixture> read_mixture(const Dataset& dataset, const Shares& shares,
                                            const Collator& collator) {
  ColumnPtr tokens;
  if (collator.tokens()) {
    tokens = collator.token_lengths();
  } else if (const auto name = token_field(dataset.schema(), shares)) {
    tokens = dataset.table().column(*name);
  }
  return std::make_shared<const Mixture>(shares, *dataset.table().column(shares.field),
                                         std::move(tokens), collator.tokens());
}

// A pass goes on into the next epoch, which may run on other ranks, so their number has no say.
OrderChoice choose_mixed_order(const LoaderOptions& options, const CostModel& model,
                               const Mixture& mixture) {
  OrderChoice choice = choose_order(options, model, 1, mixture.labels());
  Order& order = choice.order;
  if (std::holds_alternative<BlockShuffle>(options.shuffle)) return choice;
  // Windows are sized for the dataset's mean row, and a mixture may favour longer ones.
  if (const double longer = mixture.relative_length(); longer > 1) {
    const double rows = static_cast<double>(order.window_rows) / longer;
    order.window_rows = std::max(order.block_rows, static_cast<int64_t>(rows));
  }
  return choice;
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
  check_claims(dataset_.table(), options_);
  if (const std::optional<DiskCache>& disk = options_.disk_cache) {
    disk_cache_ = std::make_shared<cache::CacheFolder>(disk->folder, disk->size);
    options_.cache = true;
  }
  ranks_ = find_ranks(options_);
  const int threads = options_.threads ? *options_.threads : usable_threads();
  dataset_ = Dataset(cache::with_lengths_learned(dataset_.table(), disk_cache_, threads));
  collator_ = std::make_shared<const Collator>(make_collator(dataset_, options_));
  population_.rows = options_.epoch_rows.value_or(dataset_.size());
  if (const std::optional<TokenRule>& rule = collator_->tokens()) {
    batching_ = token_batching(*rule, collator_->token_lengths(), draws_rows(options_), threads);
  } else if (options_.groups) {
    batching_ = group_batching(
        *options_.groups, [&](const std::string& name) { return dataset_.table().column(name); });
  } else {
    // An epoch of a mixture by tokens can have many more rows than the dataset.
    const bool by_tokens = options_.shares && options_.shares->unit == ShareUnit::Tokens;
    const int64_t most_rows = by_tokens ? options_.batch_size : population_.rows;
    batching_ = options_.sampler ? row_list_batching(options_, dataset_.size())
                                 : fixed_size_batching(options_.batch_size, most_rows);
  }

  const Costs costs = measure_costs(*collator_, dataset_.size(), batching_);
  const auto* blocks = std::get_if<BlockShuffle>(&options_.shuffle);
  // What is kept bears on the order, and a mixture's must not depend on the number of ranks.
  const bool may_shard =
      blocks || (std::get<Shuffle>(options_.shuffle) == Shuffle::Auto && !options_.shares);
  const Keeping keeping{options_.cache, may_shard ? ranks_.world_size : 1,
                        blocks ? blocks->block_rows : 0};
  const Budget budget = divide_memory(options_.memory, costs, keeping);
  plain_model_ = {collator_->columns(), costs, budget, threads,
                  size_reading(costs, budget, threads)};
  plain_model_.weigh_records(*collator_);
  model_ = plain_model_.holds_everything()
               ? plain_model_
               : plain_model_.keeping_packed(keeping).value_or(plain_model_);

  population_.heaviest = model_.columns[costs.heaviest()];
  if (options_.shares) {
    population_.mixture = read_mixture(dataset_, *options_.shares, *collator_);
    choice_ = choose_mixed_order(options_, plain_model_, *population_.mixture);
    return;
  }
  if (options_.balance) {
    population_.weights = std::make_shared<const RowWeights>(
        *complete_combinations(dataset_.table(), *options_.balance, options_.also_balance),
        *options_.balance);
  } else if (options_.weights) {
    population_.weights = std::make_shared<const RowWeights>(options_);
    // The packed copy stands for them from here on.
    options_.weights.emplace();
    options_.borrowed_weights.reset();
  }
  // Only a plain shuffle=True may choose its order by the packed size: the others' rows would move.
  const bool is_plain_shuffle = may_shard && !blocks && !options_.weights && !options_.balance;
  choice_ = choose_order(options_, is_plain_shuffle ? model_ : plain_model_, ranks_.world_size,
                         population_.weights ? population_.weights->used_classes() : 1);
  if (is_plain_shuffle) warn_of_poor_mixing();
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

std::shared_ptr<const Resident> Planner::load_resident(TrafficMeter& meter) const {
  const auto load = [&](const CostModel& model) {
    meter.add(fill_cache(model));
    return batchmill::load_resident(*reading_collator(), model.costs, model.budget, model.reading);
  };
  Resident resident = load(model_);
  if (resident.overflowed && choice_.order.kind == Order::Kind::Exact && !disk_cache_ &&
      ranks_.rank == 0) {
    warn(
        "the rows pack worse than their sample did and do not fit in memory, so the exact shuffle "
        "decodes them several times an epoch; more memory or cache=bm.DiskCache(folder) would "
        "avoid that");
  }
  if (!model_.budget.packed.empty() && !resident.packed) {
    meter.add(resident.traffic);
    resident = load(plain_model_);
  }
  meter.add(resident.traffic);
  return std::make_shared<const Resident>(std::move(resident));
}

std::shared_ptr<const EngineSetup> Planner::setup(const Order& saved,
                                                  std::shared_ptr<const Resident> resident,
                                                  std::shared_ptr<TrafficMeter> meter) const {
  CostModel model = resident->packed ? model_ : plain_model_;
  for (size_t i = 0; i < model.columns.size(); ++i) model.budget.resident[i] = resident->holds(i);
  const Order order = read_order(saved);
  if (reads_rows_from_cache(model, order)) {
    model = over_whole_cache(model);
  } else if (!disk_cache_ && order.kind != Order::Kind::Stored && has_rows_at_hand(model)) {
    model = reading_single_rows(model);
  } else {
    model = model.for_order(order);
  }
  std::shared_ptr<const Blocks> blocks;
  if (const PoolSizes& pool = model.budget.pool; pool.bytes > 0) {
    blocks =
        pool.block_rows == order.block_rows
            ? sampling(order).blocks
            : std::make_shared<const Blocks>(population_.heaviest->whole_blocks(pool.block_rows));
  }
  return std::make_shared<const EngineSetup>(
      EngineSetup{reading_collator(), model.costs, model.budget, model.reading, std::move(resident),
                  model.useful_window_bytes(order), std::move(blocks), std::move(meter)});
}

}  // namespace batchmill
