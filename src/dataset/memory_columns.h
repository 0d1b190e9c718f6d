#pragma once

#include <string>

#include "batchmill/batch.h"
#include "core/column.h"

namespace batchmill {

/// A column over a value in memory, which is not copied. Throws ValueError if its parts disagree.
ColumnPtr memory_column(const Value& value, const std::string& origin);

}  // namespace batchmill
