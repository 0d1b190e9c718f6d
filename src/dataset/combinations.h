#pragma once

#include <string>
#include <vector>

#include "dataset/table.h"

/// Several fields of labels as one, for `Classes`. They are read now. With no `others`, these give
/// the column of `first` itself.
namespace batchmill {

/// A category for each combination that occurs, in order. A missing label is a value like any
/// other.
ColumnPtr all_combinations(const Table& table, const std::string& first,
                           const std::vector<std::string>& others);

/// The same, but a row that lacks any of its labels has none.
ColumnPtr complete_combinations(const Table& table, const std::string& first,
                                const std::vector<std::string>& others);

}  // namespace batchmill
