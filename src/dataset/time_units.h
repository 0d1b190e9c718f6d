#pragma once

#include <string_view>

#include "core/column.h"

/// Times are served as integer counts of their unit, so counts of two units must not be joined.
namespace batchmill {

/// The same column, with a note that it counts `unit`, which is spelled as NumPy does: "ms".
ColumnPtr with_time_unit(const ColumnPtr& column, std::string_view unit);

/// Empty unless it has such a note.
std::string time_unit_of(const Column& column);

}  // namespace batchmill
