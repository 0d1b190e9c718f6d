#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/column.h"

namespace batchmill::conformance {

using Numbers = std::vector<int64_t>;

inline constexpr int64_t kRows = 97;

/// A column of `kRows` rows. Its name starts with that of its class.
struct Subject {
  std::string name;
  std::function<ColumnPtr()> make;
  /// The items of a row: dense, and for each string its bytes and then -1.
  std::function<Numbers(int64_t row)> expected;
};

/// At least one for each class of Column.
std::vector<Subject> column_subjects();

Numbers counting(int64_t first, int64_t count, int64_t step = 1);

}  // namespace batchmill::conformance
