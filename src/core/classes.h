#pragma once

#include <vector>

#include "core/column.h"
#include "core/packed_integers.h"

namespace batchmill {

/// A column of labels as class numbers, in a few bits a row. Class 0 is for a missing label. The
/// others are a categorical's own categories, and else the distinct values in order.
class Classes {
 public:
  /// Reads all rows now. Throws ValueError unless the column holds labels.
  explicit Classes(const Column& column);

  int64_t rows() const { return codes_.size(); }
  int64_t of(int64_t row) const {
    const auto code = static_cast<int64_t>(codes_[row]);
    return class_of_code_.empty() ? code : class_of_code_[code];
  }

  /// The rows in each class, which may be none.
  const std::vector<int64_t>& sizes() const { return sizes_; }

 private:
  void read_categorical(const Column& column);
  void read_values(const Column& column);

  PackedIntegers codes_;
  /// Plain values are numbered as they are met. Empty for a categorical.
  std::vector<int64_t> class_of_code_;
  std::vector<int64_t> sizes_;
};

}  // namespace batchmill
