#pragma once

#include <vector>

#include "dataset/table.h"

/// `Table::source_rows`.
namespace batchmill {

/// 0, 1, 2 and so on: the numbers of a dataset that has just been opened.
ColumnPtr counting_column(int64_t rows);

/// Those of each table in turn, if all are views of one dataset. Else null, since a number would
/// stand for several rows.
ColumnPtr concat_source_rows(const std::vector<const Table*>& tables);

}  // namespace batchmill
