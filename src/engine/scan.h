#pragma once

#include <memory>
#include <optional>

#include "batchmill/dataset.h"
#include "engine/engine.h"

namespace batchmill {

/// An engine that passes over a dataset once, in order, with sparse fields as Csr and ragged ones
/// as Ragged. Its memory follows from the sizes of chunks and batches, not from the number of rows.
/// With no `batch_rows`, batches have a few megabytes.
std::unique_ptr<Engine> start_scan(const Dataset& dataset, std::optional<int64_t> batch_rows);

struct ScanOptions {
  std::vector<TransformPtr> transforms;
  /// The budget, and the part of it that the caller needs for itself.
  int64_t memory = 0;
  int64_t reserved = 0;
  int threads = 1;
};

/// The same for a caller who takes batches of any size. They are then large, and as a rule decoded
/// straight into the buffers that are handed out.
std::unique_ptr<Engine> start_scan(const Dataset& dataset, const ScanOptions& options);

}  // namespace batchmill
