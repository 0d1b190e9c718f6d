#pragma once

#include <vector>

#include "dataset/table.h"

namespace batchmill {

/// The rows of each table in turn. Throws ValueError, naming the part and the field, for tables
/// that do not go together.
Table concat_tables(const std::vector<Table>& tables);

/// One part of a concatenated column. `map` renumbers its sparse columns or categorical codes.
struct ConcatPart {
  ColumnPtr column;
  IndexMap map;
};

/// The rows of each part in turn, as `field`. The caller has checked that they suit it.
ColumnPtr concat_column(Field field, std::vector<ConcatPart> parts);

}  // namespace batchmill
