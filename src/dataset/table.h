#pragma once

#include <string>
#include <vector>

#include "core/column.h"

namespace batchmill {

struct NamedColumn {
  std::string name;
  ColumnPtr column;
};

/// What lies behind a Dataset.
struct Table {
  std::vector<NamedColumn> columns;
  int64_t rows = 0;
  /// Where each file or episode ends, exclusive and increasing. The last one is `rows`.
  std::vector<int64_t> segment_ends;

  /// One segment of columns. Throws ValueError if their lengths differ or a name repeats.
  static Table of(std::vector<NamedColumn> columns);

  std::vector<std::string> names() const;

  /// Throws KeyError.
  const ColumnPtr& column(std::string_view name) const;
};

/// Finds fields by their own name or by that of a group above them.
class NameIndex {
 public:
  explicit NameIndex(std::vector<std::string> names);

  /// Their indices, in order.
  std::vector<size_t> find(std::string_view wanted) const;

  /// The same, but finding none is a KeyError, which suggests the nearest name.
  std::vector<size_t> require(std::string_view wanted) const;

 private:
  std::vector<std::string> names_;
  std::vector<size_t> sorted_;
};

/// The indices of the `names` that `wanted` selects, in the order asked for and without repeats. A
/// group's name selects all below it. Throws KeyError, which suggests the nearest name.
std::vector<size_t> select_names(const std::vector<std::string>& names,
                                 const std::vector<std::string>& wanted);

/// "a has 3 rows, g/b has 5 rows" if the columns differ in length, else empty.
std::string unequal_lengths(const std::vector<NamedColumn>& columns);

}  // namespace batchmill
