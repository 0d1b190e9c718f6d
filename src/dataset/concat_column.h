#pragma once

#include <vector>

#include "core/column.h"

namespace batchmill {

/// One part of a concatenated column. `map` renumbers its sparse columns or categorical codes.
struct ConcatPart {
  ColumnPtr column;
  IndexMap map;
};

/// The map that does `first` and `then`. Either may be null.
IndexMap compose(const IndexMap& first, const IndexMap& then);

/// The rows of each part in turn, as `field`. The caller has checked that they suit it.
ColumnPtr concat_column(Field field, std::vector<ConcatPart> parts);

}  // namespace batchmill
