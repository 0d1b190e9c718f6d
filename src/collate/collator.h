// Collation turns decoded rows into the arrays of a batch, one field at a time.
//
// A Transform adds a *step* (step.h) to its field's *pipeline* (pipeline.h), which fuses
// neighbouring steps into *passes* over the batch. The rows are then *gathered* into their final
// form: dense, CSR or ragged (gather.h), or padded or packed (pad.h, as ragged_form.h decides).
//
// Passes and gathers work on ranges of rows, so threads can share a batch. A row's bytes depend
// only on the row, its place and the batch's key, and never on how the batch was cut.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/transform.h"
#include "codec/packed_row.h"
#include "collate/ragged_form.h"
#include "core/extents.h"
#include "plan/schedule.h"

namespace batchmill {

struct Table;

struct CollateOptions {
  std::vector<TransformPtr> transforms;
  SparseOutput sparse = SparseOutput::Dense;
  /// Whether ragged fields are padded, or handed out as Ragged.
  bool pad = false;
  std::optional<std::string> row_field;
  std::optional<TokenRule> tokens;
  /// Turn it off for a collator that only checks the options. It then reads nothing but the first
  /// of images that vary in size, whose dtype and channels the later transforms are checked on.
  bool read_lengths = true;
};

/// Makes batches from decoded rows, wherever those came from. It is safe to share.
class Collator {
 public:
  /// Throws for a transform that does not suit its field.
  Collator(const Table& table, CollateOptions options);

  /// The columns to read. `inputs` and `extents` below have one entry for each.
  const std::vector<ColumnPtr>& columns() const { return columns_; }

  /// A copy that reads these columns, which have the same values, in their place.
  Collator reading(std::vector<ColumnPtr> columns) const {
    Collator copy = *this;
    copy.columns_ = std::move(columns);
    return copy;
  }

  /// What a packed row of a column has to keep of unselected genes, for its steps to give the same.
  codec::Unselected unselected(size_t column) const { return unselected_[column]; }

  /// The rule that was given, with the multiple that the token field is padded to.
  const std::optional<TokenRule>& tokens() const { return options_.tokens; }

  /// With such a rule: the column whose lengths it plans with. If that is not ragged, the tokens
  /// are made from it, and its lengths only bound theirs from above.
  ColumnPtr token_lengths() const;

  Batch collate(const PlannedBatch& planned, std::span<const Picked> inputs, Allocator& memory,
                Executor& executor) const;

  /// Gives the warnings that batches have raised, each once. Call it on the caller's thread.
  void pass_on_warnings() const;

  /// The most that `collate` allocates for such a batch.
  int64_t bytes(int64_t rows, std::span<const Extent> extents) const;

 private:
  std::vector<std::string> names() const;
  void attach(const TransformPtr& shared);
  const FieldPipeline& token_pipeline() const;
  void choose_ragged_forms();
  Batch collate_rows(const PlannedBatch& planned, std::span<const Picked> inputs, Allocator& memory,
                     Executor& executor) const;
  void add_field(size_t index, Picked picked, const PlannedBatch& planned,
                 const BatchContext& context, Batch& batch) const;

  CollateOptions options_;
  std::vector<FieldPipeline> pipelines_;
  /// For each pipeline: its form, and which of the columns it reads.
  std::vector<RaggedForm> forms_;
  std::vector<size_t> sources_;
  std::vector<ColumnPtr> columns_;
  std::vector<codec::Unselected> unselected_;
};

}  // namespace batchmill
