#pragma once

#include <optional>
#include <vector>

#include "core/column.h"

namespace batchmill {

/// How stored numbers become the values that they stand for. The steps come in this order.
struct Packing {
  /// What the stored bits mean, which may differ from their type in the sign.
  DType stored = DType::UInt8;
  DType result = DType::Float64;
  /// These become NaN.
  std::vector<double> missing;
  /// Each of the two steps is rounded to `result`.
  std::optional<double> scale;
  std::optional<double> offset;
};

/// The values of a dense column of real numbers, unpacked as they are read.
ColumnPtr unpacked_column(ColumnPtr column, Packing packing);

}  // namespace batchmill
