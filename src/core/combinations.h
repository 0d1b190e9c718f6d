#pragma once

#include "core/classes.h"

namespace batchmill {

/// The combinations of some fields' classes that occur, in a few bits a row. They are numbered as
/// they are met. With no field, all rows have the same one.
class Combinations {
 public:
  /// All fields have the same rows.
  void add(const Classes& field);

  int64_t rows() const { return codes_.size(); }
  int64_t count() const { return count_; }
  int64_t of(int64_t row) const { return count_ > 1 ? static_cast<int64_t>(codes_[row]) : 0; }

 private:
  PackedIntegers codes_;
  int64_t count_ = 1;
};

}  // namespace batchmill
