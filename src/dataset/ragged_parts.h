#pragma once

#include "batchmill/open.h"
#include "core/column.h"

namespace batchmill {

/// The ragged column that two stored ones stand for. `bounds` is read and checked on first use.
ColumnPtr ragged_from_parts(const ColumnPtr& values, const ColumnPtr& bounds,
                            RaggedParts::Form form);

}  // namespace batchmill
