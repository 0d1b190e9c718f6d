#pragma once

#include <functional>
#include <memory>
#include <span>

#include "plan/schedule.h"
#include "plan/weighted.h"

namespace batchmill {

/// A shuffle with nothing left to choose.
struct Order {
  enum class Kind : std::uint8_t { Stored, Exact, Blocks };

  Kind kind = Kind::Stored;
  int64_t block_rows = 0;
  /// A stored order has windows too, if it is sorted by length and does not fit in memory.
  int64_t window_rows = 0;

  bool operator==(const Order&) const = default;
};

/// A part of an epoch that was run on one number of ranks.
struct Stint {
  int world_size = 1;
  int64_t steps = 0;

  bool operator==(const Stint&) const = default;
};

/// All batches of all epochs, as a pure function of these members.
struct Plan {
  Order order;
  uint64_t seed = 0;
  /// The rows of the dataset, or the draws in an epoch if there are weights.
  int64_t rows = 0;
  /// For a block order.
  std::shared_ptr<const Blocks> blocks;
  std::shared_ptr<const WeightedRows> weights;
  /// How many classes the weights balance.
  int64_t classes = 1;
  bool even = true;
  bool drop_last = false;
  /// Cuts a sequence into batches.
  std::function<SchedulePtr(SequencePtr, const Dealing&)> cut;

  /// The batches of the last stint: those of the rows that the earlier ones have left.
  SchedulePtr schedule(int64_t epoch, std::span<const Stint> stints) const;
};

}  // namespace batchmill
