#pragma once

#include <vector>

#include "core/column.h"

namespace batchmill {

/// A column whose row i is computed from row i of other columns. The inputs are staged in the job's
/// memory first, so prefer passing the Target down where that is possible.
class DerivedColumn : public Column {
 public:
  /// The first input gives the rows, the origin and the blocks.
  DerivedColumn(Field field, std::vector<ColumnPtr> inputs);

  Layout layout() const override;
  Blocks blocks(int64_t block_rows) const override { return inputs_[0]->blocks(block_rows); }
  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const final;
  RowSite site_of(int64_t row) const override { return inputs_[0]->site_of(row); }

 protected:
  const std::vector<ColumnPtr>& inputs() const { return inputs_; }

  /// Fills the slots of `run` from the slots of `staged` that start at `first`. It runs on any
  /// thread, and may throw Damage.
  virtual void compute(std::span<const Rows> staged, int64_t first, const Run& run,
                       const Target& target) const = 0;

 private:
  std::vector<ColumnPtr> inputs_;
};

/// The same rows in the same order, in the slots from 0 on, as they are staged.
std::vector<Run> staging_runs(std::span<const Run> runs);

/// Fills the slots of `run` from the staged slots that start at `first`. It may throw Damage.
using Finish = std::function<void(int64_t first, const Run& run)>;

/// Adds the tasks that call `finish` for all of `runs`, at most `task_rows` rows in each.
void finish_staged(const Column& column, std::span<const Run> runs, int64_t task_rows, int nesting,
                   ReadJob& job, const Finish& finish);

/// The mean size of a column's rows as Rows, estimated from a fixed sample of them.
double mean_row_bytes(const Column& column);

}  // namespace batchmill
