#pragma once

// A sparse view keeps the values of the columns that it drops, as ignored entries, so that a total
// can count the genes that were not selected. Some dropped columns are *foreign*: antibodies beside
// genes, say. Nothing tells them apart in a decoded row, so a reader that minds asks for them as 0.

#include "dataset/composite_columns.h"

namespace batchmill {

/// `with_columns`, where the columns that `map` drops are foreign in this way.
ColumnPtr without_foreign(const ColumnPtr& matrix, IndexMap map, Names names, Foreign kind);

/// The same rows of a sparse column, with 0 for its foreign entries of these kinds.
ColumnPtr zeroing_foreign(ColumnPtr matrix, Foreign kinds);

}  // namespace batchmill
