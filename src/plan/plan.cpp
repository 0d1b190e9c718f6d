#include "plan/plan.h"

#include "core/random.h"

namespace batchmill {

Sampling make_sampling(const Order& order, const Population& population) {
  if (order.version < (order.kind == Order::Kind::Rolling ? 2 : 1) ||
      order.version > kOrderVersion) {
    fail<ValueError>("there is no such order in order version {}", order.version);
  }
  Sampling sampling{[rows = population.rows](const EpochSeed&) { return stored_order(rows); },
                    "storage order"};
  if (order.kind == Order::Kind::Exact) sampling = exact_sampling(population);
  if (order.block_rows > 0) sampling = block_sampling(order, population);
  if (population.mixture) return share_sampling(std::move(sampling), order, population);
  if (!population.options.weights && !population.options.balance) return sampling;
  return weighted_sampling(std::move(sampling), order, population);
}

SchedulePtr make_schedule(const Sampling& sampling, const Batching& batching,
                          const LoaderOptions& options, const Position& position) {
  const auto& [epoch, phases, order] = position;
  SequencePtr sequence = sampling.rows({options.seed, epoch});
  for (size_t i = 0;; ++i) {
    const Dealing dealing{.world_size = phases[i].world_size,
                          .even = options.shard != Shard::Uneven,
                          .drop_last = options.drop_last,
                          .window_rows = order.window_rows,
                          .key = key_of(options.seed, epoch, i),
                          .shuffled = order.kind != Order::Kind::Stored,
                          .span_rows = order.span_rows,
                          .mixture = sampling.mixture,
                          .lead_rows = order.lead_rows};
    SchedulePtr schedule = batching.cut(sequence, dealing);
    if (i + 1 == phases.size()) return schedule;
    sequence = schedule->remainder(phases[i].steps);
  }
}

}  // namespace batchmill
