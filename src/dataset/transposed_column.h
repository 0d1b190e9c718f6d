#pragma once

#include "dataset/composite_columns.h"

namespace batchmill {

/// The `rows` rows of a CSC matrix, whose `offsets` tell where each of its columns starts. Every
/// read passes over the whole matrix in small pieces, and so does the first call of `lengths`.
ColumnPtr transposed_column(std::string origin, ColumnPtr data, ColumnPtr indices,
                            OffsetsPtr offsets, int64_t rows);

/// Whether it is such a column, under any description.
bool is_transposed(const Column& column);

/// Its `blocks` and `whole_blocks`, which follow from its rows alone.
Blocks scattered_blocks(int64_t rows, int64_t block_rows);
Blocks transposed_blocks(int64_t rows, int64_t block_rows);

/// What that first pass learns: `kCountsPerRow` runs of a number for each row, of which the last is
/// the rows' lengths.
using RowCounts = std::shared_ptr<const std::vector<std::uint32_t>>;
inline constexpr int64_t kCountsPerRow = 4;

/// These two are for a column that `is_transposed`. The second spares it the pass, with the counts
/// of one that has the same identity. If they are wrong, reads throw FormatError.
RowCounts row_counts(const Column& column);
void adopt_row_counts(const Column& column, RowCounts counts);

}  // namespace batchmill
