#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "plan/sequence.h"

namespace batchmill {

/// Steps [begin, begin + length) of a ragged row.
struct RowPart {
  int64_t begin = 0;
  int64_t length = 0;
};

struct PlannedBatch {
  std::vector<int64_t> rows;
  /// Seeds its augmentations.
  uint64_t key = 0;
  /// How many of the rows are given again, to keep the ranks' steps equal or to fill a run.
  int64_t repeated = 0;
  /// Whether later batches draw on other blocks, so that nothing is gained by reading them
  /// together.
  bool ends_window = false;
  /// Empty if all rows come whole. Otherwise, what comes of each row of the token field.
  std::vector<RowPart> parts;
  int64_t truncated = 0;
  /// For groups: the length of each run, and how many of `rows`, at their end, are controls.
  std::vector<int64_t> run_lengths;
  int64_t controls = 0;

  int64_t served() const { return std::ssize(rows) - controls; }
};

/// Gives the next batches of an epoch, or none at its end. It is called on the consumer's thread.
using BatchSource = std::function<std::vector<PlannedBatch>()>;

class Mixture;

/// How a sequence is dealt to ranks.
struct Dealing {
  int world_size = 1;
  bool even = true;
  bool drop_last = false;
  /// If positive, each rank takes a shard of the sequence, which it shuffles in windows of at
  /// most this many rows. Otherwise rank r takes batches r, r + W and so on.
  int64_t window_rows = 0;
  uint64_t key = 0;
  /// Whether the order is a shuffle, so that a batching may shuffle too.
  bool shuffled = false;
  /// If positive, each shard is first `rolled` over this many rows.
  int64_t span_rows = 0;
  /// Set if the sequence is a mixture, whose shares each rank is to keep.
  std::shared_ptr<const Mixture> mixture;
  /// The `lead` of that rolling, for batches of a fixed size.
  int64_t lead_rows = 0;
};

/// The batches of all ranks over a sequence: a pure function of what it was made from.
class Schedule {
 public:
  virtual ~Schedule() = default;

  virtual int64_t steps(int rank) const = 0;

  /// Some batches of a rank, at least one, starting at `step`.
  virtual std::vector<PlannedBatch> batches_from(int rank, int64_t step) const = 0;

  /// The rows that no rank has been given when each has taken `steps` steps, or all that it has.
  virtual SequencePtr remainder(int64_t steps) const = 0;

  /// The rows of the sequence that no rank is ever given.
  virtual int64_t dropped() const = 0;
};

using SchedulePtr = std::shared_ptr<const Schedule>;

}  // namespace batchmill
