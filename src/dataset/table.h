#pragma once

// A Table is named columns of equal length, and a Dataset is the public handle of one. Its rows
// fall into *segments*: the files or episodes that it was joined from.
//
// A *view* wraps each column in one that translates row numbers and passes the Target down, so it
// copies nothing: take.h, concat.h, windows.h. Sparse, ragged and categorical columns are made of
// dense ones (composite_columns.h), so they work over any storage. To write a new kind of column,
// start from base_columns.h or core/derived_column.h.

#include <functional>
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
  /// Opens the strings that name the rows, whether or not they are a field. It may be empty, give
  /// null, or throw FormatError.
  std::function<ColumnPtr()> row_names;
  /// Why a reader left out some of its file's fields, until the files are united.
  std::vector<std::string> left_out;
  /// Where no field is a matrix of genes, this may open one that stands for them. Its rows mean
  /// nothing.
  std::function<ColumnPtr()> genes;
  /// Each row's number in the dataset that was opened. A Dataset sets it if it is null.
  ColumnPtr source_rows;
  /// Whether a view has pulled apart the rows of a segment, so that windows would be wrong.
  bool scattered = false;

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
