#pragma once

#include "dataset/base_columns.h"
#include "plan/schedule.h"

namespace batchmill {

/// A column whose rows are cut at random while they are read. A row then differs with each use, so
/// an engine may neither keep it nor share it between batches. `read` gives the middle.
class DrawnColumn final : public ForwardingColumn {
 public:
  /// `stream` is that of the step which it stands for.
  DrawnColumn(const ColumnPtr& cropped, uint64_t stream)
      : ForwardingColumn(cropped->field(), cropped), stream_(stream) {}

  /// Adds the tasks that put a batch's rows in the slots from `first_slot` on.
  void read_batch(const PlannedBatch& planned, int64_t first_slot, const Target& target,
                  ReadJob& job) const;

 private:
  uint64_t stream_;
};

inline const DrawnColumn* as_drawn(const Column& column) {
  return dynamic_cast<const DrawnColumn*>(&column);
}

}  // namespace batchmill
