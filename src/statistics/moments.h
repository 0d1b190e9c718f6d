#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base.h"

namespace batchmill::stats {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What one more `value` adds to the squared deviations of `count` values that add up to `sum`
/// (Youngs and Cramer). Unlike a sum of squares, it loses nothing to a large mean; and unlike a
/// running mean, the sum of counts is exact.
inline double added_squares(double count, double sum, double value) {
  const double gap = count * value - sum;
  return gap * gap / std::max(1.0, count * (count + 1));
}

/// The lesser and the greater of two values, or NaN if either is.
inline double least(double a, double b) { return b < a || std::isnan(b) ? b : a; }
inline double greatest(double a, double b) { return b > a || std::isnan(b) ? b : a; }

/// All that is kept of some values.
struct Moments {
  int64_t count = 0;
  int64_t nonzero = 0;
  double sum = 0;
  /// Of the deviations from the mean.
  double squares = 0;
  double min = kInfinity;
  double max = -kInfinity;

  double mean() const { return count > 0 ? sum / static_cast<double>(count) : kNaN; }

  double variance() const {
    if (count < 2 || !std::isfinite(sum)) return kNaN;
    // Rounding in the sum must not make a constant seem to vary.
    return min == max ? 0 : squares / static_cast<double>(count - 1);
  }

  void merge(const Moments& other) {
    if (other.count == 0) return;
    if (count > 0) {
      const double gap = other.mean() - mean();
      squares += gap * gap * static_cast<double>(count) * static_cast<double>(other.count) /
                 static_cast<double>(count + other.count);
    }
    count += other.count;
    nonzero += other.nonzero;
    sum += other.sum;
    squares += other.squares;
    min = least(min, other.min);
    max = greatest(max, other.max);
  }
};

}  // namespace batchmill::stats
