#pragma once

#include <algorithm>

#include "core/random.h"
#include "plan/rolling.h"
#include "plan/schedule.h"

namespace batchmill {

/// The sizes of an epoch's batches. Batch k belongs to rank k % W. After some full rounds, the tail
/// is split evenly over whole rounds, so that ranks take equally many steps.
class BatchSizes {
 public:
  BatchSizes(int64_t rows, int64_t batch, const Dealing& dealing)
      : batch_(batch), world_(dealing.world_size), full_(rows / batch) {
    if (dealing.even) full_ -= full_ % world_;
    if (dealing.drop_last) return;
    tail_rows_ = rows - full_ * batch;
    if (tail_rows_ == 0) return;
    tail_ = dealing.even ? world_ : 1;
    if (tail_rows_ < tail_ && full_ > 0 && batch > 1) {
      full_ -= world_;
      tail_ += world_;
      tail_rows_ += world_ * batch;
    }
  }

  int64_t count() const { return full_ + tail_; }
  int64_t steps(int rank) const { return ceil_div(std::max<int64_t>(0, count() - rank), world_); }

  /// The rows in all batches before batch k.
  int64_t before(int64_t k) const {
    if (k <= full_ || tail_ == 0) return std::min(k, full_) * batch_;
    return full_ * batch_ + tail_rows_ -
           share(tail_rows_, std::max<int64_t>(0, count() - k), tail_);
  }

  /// The rows in a rank's batches before `step`.
  int64_t before(int rank, int64_t step) const {
    step = std::min(step, steps(rank));
    const int64_t whole = std::min(step, ceil_div(std::max<int64_t>(0, full_ - rank), world_));
    int64_t rows = whole * batch_;
    for (int64_t k = whole * world_ + rank; k < step * world_; k += world_) {
      rows += before(k + 1) - before(k);
    }
    return rows;
  }

 private:
  int64_t batch_;
  int64_t world_;
  int64_t full_;
  int64_t tail_ = 0;
  int64_t tail_rows_ = 0;
};

/// A window's number, and its steps [first, end).
struct StepWindow {
  int64_t index;
  int64_t first;
  int64_t end;
};

/// The one that holds `step`, when `steps` steps are cut into `windows` equal ones.
inline StepWindow window_of_step(int64_t step, int64_t steps, int64_t windows) {
  int64_t index = share(step, windows, steps);
  while (share(steps, index + 1, windows) <= step) ++index;
  return {index, share(steps, index, windows), share(steps, index + 1, windows)};
}

/// What all schedules of batches with a fixed number of rows share.
class FixedSize : public Schedule {
 public:
  FixedSize(SequencePtr sequence, int64_t batch, const Dealing& dealing)
      : sequence_(std::move(sequence)),
        dealing_(dealing),
        sizes_(sequence_->size, batch, dealing) {}

  int64_t steps(int rank) const final { return sizes_.steps(rank); }
  int64_t dropped() const final { return sequence_->size - sizes_.before(sizes_.count()); }

 protected:
  // A batch is empty only where there were too few rows to go round.
  void finish(PlannedBatch& batch, int rank, int64_t step) const {
    batch.key = key_of(dealing_.key, rank, step);
    if (!batch.rows.empty()) return;
    const int64_t position = rank % sequence_->size;
    sequence_->append(position, position + 1, batch.rows);
    batch.repeated = 1;
  }

  // The remainder, if each step takes the next batches of the sequence.
  SequencePtr after_steps(int64_t done) const {
    const int64_t k = std::min(done, steps(0)) * dealing_.world_size;
    return part_of(sequence_, sizes_.before(k), sequence_->size);
  }

  void roll(std::span<const int64_t> edges) {
    sequence_ = rolled(sequence_, edges, dealing_.span_rows, dealing_.key, dealing_.lead_rows);
  }

  const SequencePtr& sequence() const { return sequence_; }
  const Dealing& dealing() const { return dealing_; }
  const BatchSizes& sizes() const { return sizes_; }

 private:
  SequencePtr sequence_;
  Dealing dealing_;
  BatchSizes sizes_;
};

/// The schedule for the sequence of `dealing.mixture`.
SchedulePtr mixed_steps(SequencePtr sequence, int64_t batch_size, const Dealing& dealing);

}  // namespace batchmill
