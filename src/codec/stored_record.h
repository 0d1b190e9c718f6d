#pragma once

#include <span>

#include "core/memory.h"
#include "core/rows.h"

namespace batchmill::codec {

/// Fills a slot, as the field's column would have, from bytes that should be the record of its row
/// but come from outside this process. Sparse entries that the record left out come last, ignored
/// and zero. Throws Damage unless the bytes suit the field and the slot, which the column can then
/// still fill. Matrices are not supported.
void restore_record(const Field& field, std::span<const std::byte> record, const Rows& rows,
                    int64_t slot, WorkBuffer& work);

}  // namespace batchmill::codec
