#pragma once

#include "core/base.h"

namespace batchmill {

/// Under `Groups`, a decoded row waits in the pool until its group has enough rows for a run. This
/// is what that does to the sizes of the pool and of a rolling order. Other batchings have no such
/// rows, and get the usual sizes.
struct WaitingRows {
  /// The most that may wait at once.
  int64_t most = 0;
  /// As in `Batching`.
  bool has_controls = false;

  /// The pool looks this many times as far ahead as it holds.
  static constexpr int64_t kReach = 8;

  bool any() const { return most > 0; }

  /// The span of a rolling order. The waiting rows and their controls get three quarters of the
  /// pool.
  int64_t span(int64_t usual) const { return any() ? usual / 4 : usual; }

  /// What the pool spends on each row that it holds, which is usually for three that it knows of.
  double row_bookkeeping(double usual) const { return any() ? usual * (kReach / 3.0) : usual; }

  /// The reach of a pool that holds `held` rows. If the waiting ones may not fit it is short, or
  /// far-off rows of the first blocks would fill the pool and starve the rest.
  int64_t reach(int64_t held) const {
    return most <= held * 3 / 4 ? kReach * held : held * 3 / (has_controls ? 1 : 2);
  }
};

}  // namespace batchmill
