#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/column.h"

/// Columns with one number, string or category a row, read as labels.
namespace batchmill {

/// Whether each row is one string, category or real number.
bool holds_labels(const Field& field);

/// How many rows to read at a time, in a pass over a column of labels.
int64_t rows_at_once(const Column& column);

/// Calls `visit` with each row's label in turn, as `read_labels` gives them.
void visit_labels(const Column& column, const std::function<void(std::optional<Label>)>& visit);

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
