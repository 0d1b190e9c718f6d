#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/sequence.h"

namespace batchmill {

/// Draws rows with replacement, each as often as its weight says.
class WeightedRows : public std::enable_shared_from_this<WeightedRows> {
 public:
  /// Weights are finite and not negative, with a positive sum. `classes` is empty, or has a code
  /// for each row. Without `blocks` every draw is independent; with them, draws come in visits to
  /// one block at a time.
  WeightedRows(std::span<const double> weights, std::span<const int64_t> classes,
               std::shared_ptr<const Blocks> blocks);

  /// `count` draws. Any `strata` visits in a row, of `visit_rows` draws each, go one to each equal
  /// share of the total weight.
  SequencePtr draws(int64_t count, int64_t visit_rows, int64_t strata, uint64_t key) const;

 private:
  class Draws;

  int64_t draw_between(int64_t begin, int64_t end, double unit) const;

  std::shared_ptr<const Blocks> blocks_;
  /// The weight before each position in storage order, and the total.
  std::vector<double> before_;
  /// Blocks with weight, those of one class together, and the weight up to the end of each.
  std::vector<int64_t> ranked_;
  std::vector<double> ranked_ends_;
};

}  // namespace batchmill
