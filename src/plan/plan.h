#pragma once

// Which rows each rank gets at each step, as a pure function of sizes, options, seed and epoch.
//
// A *sampling* gives an epoch's rows as a RowSequence (sequence.h). A *batching* deals a sequence
// to ranks and cuts it into batches, which makes a Schedule (schedule.h). A *block* is rows stored
// together, a *window* is rows shuffled together, and a *shard* is one rank's stretch of a
// sequence. An epoch has a *phase* for each number of ranks that it is run on, over the rows that
// the earlier phases have left. Each kind of sampling and batching is one function, declared here,
// in a file of its own; exact_sampling.cpp is the shortest. engine/planner.h chooses among them.

#include <functional>
#include <map>

#include "batchmill/loader.h"
#include "core/extents.h"
#include "core/random.h"
#include "plan/row_groups.h"
#include "plan/schedule.h"
#include "plan/token_rule.h"

namespace batchmill {

/// Raise this with any change to the rows that a saved position stands for.
inline constexpr int kOrderVersion = 2;

/// A shuffle with nothing left to choose.
struct Order {
  enum class Kind : std::uint8_t { Stored, Exact, Blocks, Rolling };

  Kind kind = Kind::Stored;
  int64_t block_rows = 0;
  /// A stored order has windows too, if it is sorted by length and does not fit in memory.
  int64_t window_rows = 0;
  /// A rolling order is a block order that is mixed over this many rows before it is cut.
  int64_t span_rows = 0;
  /// A saved order keeps the version that it began under.
  int version = kOrderVersion;
  /// Before a shard is rolled, this many rows at its start are shuffled among themselves.
  int64_t lead_rows = 0;

  bool operator==(const Order&) const = default;
};

/// What a saved position is only valid for: each entry is a name for people and a short value.
using Fingerprint = std::map<std::string, std::string>;

/// A fingerprint's value for a hash.
inline std::string digest_text(uint64_t key) { return fmt::format("#{:012x}", key >> 16); }

class RowWeights;

/// What rows are sampled from.
struct Population {
  const LoaderOptions& options;
  /// The rows of the dataset, or the draws in an epoch if there are weights.
  int64_t rows = 0;
  /// The column whose storage blocks follow.
  ColumnPtr heaviest;
  /// Set if the options have weights or a field to balance.
  std::shared_ptr<const RowWeights> weights;
  /// Set if they have shares.
  std::shared_ptr<const Mixture> mixture;
};

/// Whether an epoch is drawn from the rows, and so may hold one many times.
inline bool draws_rows(const LoaderOptions& options) {
  return options.weights || options.balance || options.shares;
}

/// Which epoch of which run.
struct EpochSeed {
  uint64_t seed = 0;
  int64_t epoch = 0;

  uint64_t key() const { return key_of(seed, epoch); }
};

/// Which rows an epoch has, and in which order. It must not outlive its population's options.
struct Sampling {
  std::function<SequencePtr(const EpochSeed&)> rows;
  /// For `explain`.
  std::string text;
  /// The blocks that it follows, if any, and what a state holds of them within an epoch.
  std::shared_ptr<const Blocks> blocks;
  Fingerprint layout;
  /// Adds what every state holds of it.
  std::function<void(Fingerprint&)> identify = [](Fingerprint&) {};
  /// Set if the rows are a mixture's.
  std::shared_ptr<const Mixture> mixture;
};

/// The kind that the order and the options name. Throws ValueError for an unknown order version.
Sampling make_sampling(const Order& order, const Population& population);

Sampling exact_sampling(const Population& population);
Sampling block_sampling(const Order& order, const Population& population);
/// Draws with replacement, from the blocks of `base` if it has any.
Sampling weighted_sampling(Sampling base, const Order& order, const Population& population);
/// Takes each label's share from its passes, which follow the blocks of `base` if it has any.
Sampling share_sampling(Sampling base, const Order& order, const Population& population);

/// One uniform shuffle.
SequencePtr exact_order(int64_t rows, uint64_t key);
/// One shuffle of whole blocks, of which any `mixed_rows` rows come from all over the data.
SequencePtr block_order(const std::shared_ptr<const Blocks>& blocks, int64_t mixed_rows,
                        uint64_t key, StepRule rule = spreading_step);

/// How rows become batches.
struct Batching {
  /// The rows in a usual batch, and in the largest possible one.
  int64_t usual_rows = 1;
  int64_t most_rows = 1;
  /// The most that a batch holds of a column that is not dense, as for one of `most_rows` rows.
  std::function<Extent(const Column&)> worst;
  /// For `explain`, and what every state holds of it.
  std::function<std::string(const Order&)> text;
  Fingerprint identity;
  /// It has one of these: it cuts a sequence, or brings an epoch's batches from `step` on itself.
  std::function<SchedulePtr(SequencePtr, const Dealing&)> cut;
  std::function<BatchSource(int64_t epoch, int64_t step)> stream;
  /// Positive if rows wait for others, out of the sequence's order: the most that may at once.
  int64_t waiting_rows = 0;
  /// Whether half of a batch's rows are controls, of which few are distinct.
  bool has_controls = false;
};

Batching fixed_size_batching(int64_t batch_size, int64_t epoch_rows);
/// A TokenBudget or a Pack over the lengths of `column`. With `repeats`, a batch may hold a row
/// many times. Throws ValueError for an overlong row that the rule does not allow.
Batching token_batching(const TokenRule& rule, ColumnPtr column, bool repeats, int threads);
/// Reads the fields that the rule names. Throws ValueError if a row would have no control.
Batching group_batching(const Groups& rule, const ColumnByName& column);
Batching row_list_batching(const LoaderOptions& options, int64_t dataset_rows);

/// A part of an epoch that was run on one number of ranks.
struct Phase {
  int world_size = 1;
  int64_t steps = 0;

  bool operator==(const Phase&) const = default;
};

/// How far a loader has come.
struct Position {
  int64_t epoch = 0;
  /// Empty at the start of an epoch, which is then free to choose its order.
  std::vector<Phase> phases;
  Order order;

  /// The batches that each rank has taken, over all phases.
  int64_t steps() const {
    int64_t total = 0;
    for (const Phase& phase : phases) total += phase.steps;
    return total;
  }

  bool operator==(const Position&) const = default;
};

/// The batches of the last phase: those of the rows that the earlier ones have left.
SchedulePtr make_schedule(const Sampling& sampling, const Batching& batching,
                          const LoaderOptions& options, const Position& position);

}  // namespace batchmill
