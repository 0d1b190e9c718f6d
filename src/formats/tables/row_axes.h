#pragma once

#include <string>

#include "batchmill/open.h"
#include "chunked/stored_array.h"

/// Columns over arrays whose rows run along any axis, or along none.
namespace batchmill {

/// That of the nearest entry of `row_axes` at or above the field, and else `row_axis`.
RowAxis row_axis_of(std::string_view field, const OpenOptions& options);

/// An array, with the axis that counts its rows.
class Oriented {
 public:
  /// Throws FormatError if it has no such axis, unless it is a scalar.
  Oriented(ArrayPtr array, RowAxis axis, Selection selection);

  /// As `column_problem` and `column_of`. With no row axis, the column has one row.
  std::string problem() const;
  ColumnPtr column() const;

 private:
  ArrayPtr array_;
  Selection selection_;
  /// Set where all the array's rows make up one: the cuts of that row.
  std::optional<std::span<const AxisSlice>> whole_;
};

}  // namespace batchmill
