#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/transform.h"
#include "collate/pipeline.h"
#include "plan/schedule.h"

namespace batchmill {

struct CollateOptions {
  std::vector<TransformPtr> transforms;
  SparseOutput sparse = SparseOutput::Dense;
  /// Whether ragged fields are padded, or handed out as Ragged.
  bool pad = false;
  std::optional<std::string> row_field;
};

/// How much a batch holds of one column that is not dense.
struct Extent {
  int64_t elements = 0;
  int64_t longest = 0;
};

/// Makes batches from decoded rows, wherever those came from. It is safe to share.
class Collator {
 public:
  /// Throws for a transform that does not suit its field.
  Collator(const Table& table, CollateOptions options);

  /// The columns to read. `inputs` and `extents` below have one entry for each.
  const std::vector<ColumnPtr>& columns() const { return columns_; }

  Batch collate(const PlannedBatch& planned, std::span<const Picked> inputs,
                Allocator& memory) const;

  /// The most that `collate` allocates for such a batch.
  int64_t bytes(int64_t rows, std::span<const Extent> extents) const;

 private:
  void add_field(const FieldPipeline& pipeline, Picked picked, const BatchContext& context,
                 Batch& batch) const;

  CollateOptions options_;
  std::vector<FieldPipeline> pipelines_;
  std::vector<ColumnPtr> columns_;
};

}  // namespace batchmill
