#pragma once

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/loader.h"
#include "core/classes.h"

namespace batchmill {

/// Throws ValueError unless the options' weights, in either of their forms, suit `rows` rows.
void check_weights(const LoaderOptions& options, int64_t rows);

/// Each row's weight: finite and not negative, with a positive sum. It keeps a packed copy, so the
/// caller is free to change the weights afterwards.
class RowWeights {
 public:
  /// The options' weights, which have been checked.
  explicit RowWeights(const LoaderOptions& options);

  /// Weights that make the classes of `labels` equally likely. A row with no label is never drawn.
  /// Throws ValueError, with the field's `name`, if no row has one.
  RowWeights(const Column& labels, const std::string& name);

  int64_t rows() const { return classes_ ? classes_->rows() : bits_.size(); }
  double of(int64_t row) const {
    return classes_ ? by_class_[classes_->of(row)] : std::bit_cast<double>(bits_[row]);
  }

  /// Set if they balance classes.
  const std::optional<Classes>& classes() const { return classes_; }
  /// The classes that have rows; 1 for given weights.
  int64_t used_classes() const { return used_classes_; }

  /// Of every weight or label. Saved states hold it.
  uint64_t digest() const { return digest_; }

 private:
  PackedIntegers bits_;
  std::optional<Classes> classes_;
  std::vector<double> by_class_;
  int64_t used_classes_ = 1;
  uint64_t digest_ = 0;
};

}  // namespace batchmill
