#pragma once

#include "core/column.h"

namespace batchmill::cells {

/// The `cells` sparse rows of a Matrix Market file, whose sizes and type the caller has checked.
/// They are the file's columns, unless `rows_are_cells`. Its first use passes over the whole file.
/// If the entries come cell by cell, a read then parses only a piece of it, and else all again.
ColumnPtr market_column(SourcePtr file, Field field, int64_t cells, bool rows_are_cells);

}  // namespace batchmill::cells
