#pragma once

#include "core/column.h"

namespace batchmill {

/// A second base for the columns that may keep each row in a file of its own.
class RowFileColumn {
 public:
  virtual ~RowFileColumn() = default;
  virtual bool has_file_for_each_row() const = 0;
};

/// Whether all rows under any views do, so that neighbours cost no less to read than others.
bool has_file_for_each_row(const ColumnPtr& column);

}  // namespace batchmill
