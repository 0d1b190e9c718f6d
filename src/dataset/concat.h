#pragma once

#include <vector>

#include "dataset/table.h"

namespace batchmill {

/// The rows of each table in turn. Throws ValueError, naming the part and the field, for tables
/// that do not go together.
Table concat_tables(const std::vector<Table>& tables);

}  // namespace batchmill
