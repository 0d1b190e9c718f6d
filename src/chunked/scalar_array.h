#pragma once

#include "chunked/stored_array.h"

namespace batchmill {

/// A second base for the arrays of a container that can read a scalar as a column.
class ScalarArray {
 public:
  virtual ~ScalarArray() = default;

  /// Asked only of a scalar: the same element, as an array of the shape (1,).
  virtual ArrayPtr as_one_row() const = 0;
};

}  // namespace batchmill
