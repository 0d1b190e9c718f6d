#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/dataset.h"
#include "batchmill/stored_value.h"

namespace batchmill {

/// A view of some rows of one HDF5 dataset. It is cheap to copy and safe to share between threads.
/// Views of one file share one read-only handle, which closes with the last of them.
class Matrix {
 public:
  /// `count` indices along an axis, from `start` in positive steps.
  struct Range {
    std::int64_t start = 0;
    std::int64_t count = 0;
    std::int64_t step = 1;
  };

  /// Rows from `start` up to but not including `end`. Throws KeyError for an unknown dataset, and
  /// ValueError for rows that it does not have.
  Matrix(const std::string& path, const std::string& dataset, std::int64_t start = 0,
         std::optional<std::int64_t> end = std::nullopt);

  std::int64_t size() const { return shape_[0]; }

  /// The number of rows, then the dataset's other axes.
  const Shape& shape() const { return shape_; }

  /// Whether each element is one number.
  bool is_numeric() const;

  /// Reads rows of the view in the order given, with repeats; a negative number counts from the
  /// end. For a numeric dataset, `inner` narrows the axes after the first, so that chunks outside
  /// it are not read. Throws IndexError.
  StoredValue read(std::span<const std::int64_t> rows, const std::vector<Range>& inner = {}) const;

  /// The view for a Loader. Its field is named by the dataset's path, with a field for each member
  /// if it is compound.
  Dataset dataset() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
  std::int64_t start_;
  Shape shape_;
};

}  // namespace batchmill
