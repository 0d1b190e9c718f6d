#pragma once

#include <functional>
#include <vector>

#include "dataset/table.h"

/// `Table::row_names` through views. They are opened only for `obs`, a join or the check of a zip.
namespace batchmill {

using RowNames = std::function<ColumnPtr()>;

/// The field `obs_names`, or else the table's own names. Null if it has neither.
ColumnPtr cell_names_of(const Table& table);

/// The names of a view that makes `view` of each column.
RowNames view_of_names(const Table& table, Column::Replace view);

/// Those of each table in turn.
RowNames concat_names(const std::vector<const Table*>& tables);

/// Those of the first of these equally long tables that has names. It warns if another's differ.
RowNames zip_names(const std::vector<const Table*>& tables);

}  // namespace batchmill
