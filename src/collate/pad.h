#pragma once

#include "collate/pipeline.h"

namespace batchmill {

/// Adds a ragged field to `batch`, padded with zeros to its longest row, and its lengths.
void add_padded(const Field& field, const Picked& picked, Allocator& memory, Batch& batch);

}  // namespace batchmill
