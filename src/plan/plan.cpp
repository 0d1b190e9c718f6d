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
    SchedulePtr schedule =
        batching.cut(sequence, {phases[i].world_size, options.shard != Shard::Uneven,
                                options.drop_last, order.window_rows,
                                key_of(options.seed, epoch, i), order.kind != Order::Kind::Stored,
                                order.span_rows, sampling.mixture, order.lead_rows});
    if (i + 1 == phases.size()) return schedule;
    sequence = schedule->remainder(phases[i].steps);
  }
}

}  // namespace batchmill
