#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "arrow/abi.h"
#include "batchmill/batch.h"
#include "core/base.h"

namespace batchmill::arrow {

/// Why an Arrow array cannot be a column.
class NoColumnForm : public Error {
 public:
  using Error::Error;
};

/// Consecutive values of an imported Arrow array.
struct Stretch {
  const ArrowSchema* type;
  /// Null stands for an array with no values.
  const ArrowArray* array;
  /// Counted from the start of the buffers, so it includes the array's own offset.
  int64_t begin;
  int64_t count;
  /// Keeps the record batch alive.
  std::shared_ptr<const void> owner;

  std::string_view format() const { return type->format; }

  /// The value for a key of the type's metadata; empty if there is none.
  std::string_view metadata(std::string_view key) const;

  /// `length` values of a child from its value `first`. Throws ValueError if it has fewer.
  Stretch child(int64_t index, int64_t first, int64_t length) const;
  Stretch dictionary() const;

  bool is_null(int64_t i) const;
  int64_t null_count() const;

  /// For lists and strings: the `count + 1` offsets, as int32 or int64.
  Array offsets() const;

  /// The values, whatever is missing. Times come as their integers. Throws NoColumnForm.
  Array numbers() const;

  bool holds_text() const;
  Strings strings() const;

 private:
  Array view(int64_t buffer, DType dtype, int64_t first, int64_t length) const;
  bool bit(int64_t buffer, int64_t i) const;
  Strings viewed_strings() const;
};

/// Item i of an array of any integer type.
int64_t integer_at(const Array& array, int64_t i);

}  // namespace batchmill::arrow
