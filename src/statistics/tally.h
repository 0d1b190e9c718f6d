#pragma once

#include <memory>
#include <span>

#include "statistics/field_pass.h"
#include "statistics/moments.h"

namespace batchmill::stats {

/// The moments of each column, in each group of rows.
class Tally {
 public:
  virtual ~Tally() = default;
  virtual void add(const Stretch& stretch, Executor& executor) = 0;
  virtual Moments at(int64_t group, int64_t column) const = 0;
};

/// The most that a tally keeps for one column of one group.
inline constexpr int64_t kTallyBytes = sizeof(Moments);

/// A change to each value before it is added, which leaves zero as it is.
struct Adjustment {
  bool undoes_log1p = false;
  /// Empty, or the most that a value counts as, for each group and column.
  std::span<const double> ceilings;
};

/// For the items of an element, or the columns of a sparse field. `groups` must outlive a tally.
std::unique_ptr<Tally> sparse_tally(const Field& field, const Grouping& groups, Adjustment change);
std::unique_ptr<Tally> dense_tally(const Field& field, const Grouping& groups, Adjustment change);

/// For elements in which each of the `channels` in turn has `run` items, over and over.
std::unique_ptr<Tally> channel_tally(const Field& field, const Grouping& groups, int64_t channels,
                                     int64_t run);

/// Makes the pass, with the tally that suits its field.
std::unique_ptr<Tally> tally_columns(const FieldPass& pass, const Grouping& groups,
                                     const std::string& title, Adjustment change = {});

/// The values of a stretch in any form, end to end.
class Elements {
 public:
  explicit Elements(const Stretch& stretch);

  /// The first element of a row; for `stretch.rows`, the number of all.
  int64_t begin(int64_t row) const;

  /// Converts the items from `first` on.
  void read(int64_t first, std::span<double> out) const;

 private:
  const Array* items_;
  const Array* offsets_ = nullptr;
};

/// So many items are converted at a time, to stay in the first-level cache.
inline constexpr int64_t kPieceItems = 512;

}  // namespace batchmill::stats
