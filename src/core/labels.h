#pragma once

#include <optional>
#include <vector>

#include "core/column.h"

/// Columns with one number, string or category a row, read as labels.
namespace batchmill {

/// Whether each row is one string, category or real number.
bool holds_labels(const Field& field);

/// Reads all rows now. NaN counts as missing. Throws ValueError unless the column holds labels.
std::vector<std::optional<Label>> read_labels(const Column& column);

struct Coded {
  /// For each row, its place in `labels`, or -1 if it is missing.
  std::vector<int64_t> codes;
  /// A categorical's own categories, and else the distinct values in order.
  std::vector<Label> labels;
};

/// Reads all rows now, as `read_labels` does.
Coded read_coded(const Column& column);

}  // namespace batchmill
