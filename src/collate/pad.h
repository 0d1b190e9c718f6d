#pragma once

#include "collate/ragged_form.h"
#include "core/extents.h"
#include "plan/schedule.h"

namespace batchmill {

/// Adds a ragged field to `batch`, padded or packed, with its lengths and the fields made from it.
/// `parts` is empty, or has the part of each row of the token field that the batch holds.
void add_ragged(const Field& field, const RaggedForm& form, const Picked& picked,
                std::span<const RowPart> parts, Allocator& memory, Batch& batch);

/// The most that `add_ragged` allocates.
int64_t ragged_bytes(const Field& field, const RaggedForm& form, int64_t rows, Extent extent,
                     const std::optional<TokenRule>& rule);

}  // namespace batchmill
