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

}  // namespace batchmill
