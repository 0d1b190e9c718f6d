#pragma once

#include "dataset/composite_columns.h"

namespace batchmill {

/// The `rows` rows of a CSC matrix, whose `offsets` tell where each of its columns starts. Every
/// read passes over the whole matrix in small pieces, and so does the first call of `lengths`.
ColumnPtr transposed_column(std::string origin, ColumnPtr data, ColumnPtr indices,
                            OffsetsPtr offsets, int64_t rows);

}  // namespace batchmill
