#pragma once

#include <string>

#include "batchmill/batch.h"
#include "core/column.h"

namespace batchmill {

/// A column over a value in memory, which is not copied. Throws ValueError if its parts disagree.
ColumnPtr memory_column(const Value& value, const std::string& origin);

/// Rows that vary along two axes, from a ragged column of their cells and `Ragged::shapes`. Throws
/// ValueError if the two disagree.
ColumnPtr matrix_column(ColumnPtr cells, Array shapes);

}  // namespace batchmill
