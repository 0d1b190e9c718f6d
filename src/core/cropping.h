#pragma once

#include <optional>
#include <vector>

#include "core/column.h"

/// Reading a box out of each row, and nothing around it. A column is asked for a copy of itself
/// that does so; views pass the question down, as they pass a Target.
namespace batchmill {

struct AxisCut {
  /// Counted from a row's last axis, which is 0, so that it holds under views that add axes.
  size_t from_end = 0;
  int64_t size = 0;
  /// Which of the row's draws places it.
  int64_t draw = 0;

  /// Its first index along an axis of `whole`: as a row's `seed` draws it, or in the middle.
  int64_t start(int64_t whole, std::optional<uint64_t> seed) const;
};

struct Cropping {
  std::vector<AxisCut> cuts;
  bool random = false;
  /// Set by the columns that would read less than their whole rows.
  bool saves = false;

  /// `field`, dense and with the sizes of the cuts. Unset if it lacks one of their axes, or has a
  /// ragged one besides.
  std::optional<Field> applied_to(Field field) const;
};

/// A second base for the columns that can.
class Croppable {
 public:
  virtual ~Croppable() = default;
  /// Null if it cannot after all. A random one takes each row's seed from `seed_in`.
  virtual ColumnPtr cropped(Cropping& cropping) const = 0;
};

/// The same for any column.
ColumnPtr cropped(const ColumnPtr& column, Cropping& cropping);

/// For a `column` that makes each of its items from the same item of `base`: a `Made` of its
/// cropped field, the cropped base and `more`.
template <class Made, class... More>
ColumnPtr cropped_over(const Column& column, const ColumnPtr& base, Cropping& cropping,
                       const More&... more) {
  ColumnPtr smaller = cropped(base, cropping);
  if (!smaller) return nullptr;
  return std::make_shared<Made>(cropping.applied_to(column.field()).value(), std::move(smaller),
                                more...);
}

/// The seed of the row that is being added to a job. Views renumber rows and slots, so it travels
/// beside them, and rows are added one at a time.
std::optional<uint64_t>& seed_in(ReadJob& job);

}  // namespace batchmill
