#pragma once

#include <span>
#include <vector>

#include "core/base.h"

/// How the batchings keep a mixture's shares and passes. See mixture.h.
namespace batchmill {

/// A row or a piece of one, as it is served once.
struct Drawn {
  /// Whatever its owner knows it by.
  int64_t id = 0;
  int64_t weight = 0;
  int label = 0;
  bool odd_pass = false;
};

using Draws = std::vector<Drawn>;

/// Each list in its own order, and spread evenly by weight over the whole.
Draws interleave(std::span<const Draws> lists);

/// Shuffles the draws of each pass of each label, and interleaves the labels.
Draws remix(const Draws& draws, int labels, uint64_t key);

/// For each label, how much more weight some draws have of it than its share of them.
using Surplus = std::vector<double>;

/// Measures a surplus against the shares that a whole stretch of draws has.
class Scales {
 public:
  Scales(std::span<const Drawn> all, int labels);

  int64_t weight() const { return weight_; }
  Surplus surplus(std::span<const Drawn> some) const;

 private:
  int64_t weight_ = 0;
  std::vector<double> shares_;
};

void add_surplus(Surplus& to, const Surplus& more);

/// Gives one of `batches` to each of as many `ranks`, so as to even out what these have had so
/// far, and adds it to that. Returns the batch of each rank.
std::vector<int64_t> deal_evenly(std::span<const Surplus> batches, std::span<Surplus> ranks);

/// Dealing takes the square of the ranks' number, so more than this deal in separate teams.
inline constexpr int64_t kLargestTeam = 64;

}  // namespace batchmill
