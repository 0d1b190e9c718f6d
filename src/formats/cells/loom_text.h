#pragma once

#include "core/column.h"

namespace batchmill::cells {

/// Before version 3, loom stores text as fixed-length ASCII, with XML's references for other
/// characters: "&#945;" is an alpha. This gives such a column as UTF-8, and any other as it is.
ColumnPtr unescaped(ColumnPtr column);

}  // namespace batchmill::cells
