#pragma once

#include "collate/pipeline.h"

/// The last move of a field: from decoded rows into the buffers of a batch.
namespace batchmill {

Array gather_dense(const Field& field, const Picked& picked, const BatchContext& context);
Ragged gather_ragged(const Field& field, const Picked& picked, const BatchContext& context);
Strings gather_strings(const Field& field, const Picked& picked, Allocator& memory);

/// Both sum the values of an index that a row repeats.
Array densify(const Field& field, const Picked& picked, const BatchContext& context);
Csr gather_csr(const Field& field, const Picked& picked, const BatchContext& context);

}  // namespace batchmill
