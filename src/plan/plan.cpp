#include "plan/plan.h"

#include <algorithm>

#include "core/random.h"

namespace batchmill {
namespace {

SequencePtr sequence_of(const Plan& plan, uint64_t key) {
  const Order& order = plan.order;
  if (plan.weights) {
    // Each window has to visit every class, even if that leaves part of a block unused.
    const int64_t visit_rows =
        std::max<int64_t>(1, std::min(order.block_rows, order.window_rows / (2 * plan.classes)));
    const int64_t rounds = order.window_rows / visit_rows / plan.classes;
    return plan.weights->draws(plan.rows, visit_rows, rounds * plan.classes, key);
  }
  if (order.kind == Order::Kind::Stored || plan.rows == 0) return stored_order(plan.rows);
  if (order.kind == Order::Kind::Exact) return exact_order(plan.rows, key);
  const int64_t window_rows = std::min(order.window_rows, plan.rows);
  const int64_t strata = (share(2 * plan.blocks->count(), window_rows, plan.rows) + 1) / 2;
  return block_order(plan.blocks, strata, key);
}

}  // namespace

SchedulePtr Plan::schedule(int64_t epoch, std::span<const Stint> stints) const {
  SequencePtr sequence = sequence_of(*this, key_of(seed, epoch));
  for (size_t i = 0;; ++i) {
    const Dealing dealing{stints[i].world_size, even, drop_last, order.window_rows,
                          key_of(seed, epoch, i)};
    SchedulePtr schedule = cut(sequence, dealing);
    if (i + 1 == stints.size()) return schedule;
    sequence = schedule->remainder(stints[i].steps);
  }
}

}  // namespace batchmill
