#pragma once

#include "batchmill/loader.h"
#include "core/base.h"

namespace batchmill {

inline constexpr int64_t kMostRanks = 1 << 20;

struct Ranks {
  int rank = 0;
  int world_size = 1;
  /// If not, the ranks give an epoch's length, which is equal on all, but not this rank's rows.
  bool is_rank_known = true;
};

/// Throws ValueError unless both numbers are in range.
void require_rank(const Ranks& ranks);

/// From the options, else from the environment, with one notice.
Ranks find_ranks(const LoaderOptions& options);

/// Call these only before rows are served: until then a process group may still be set up.
void require_known(const Ranks& ranks);
/// Warns if the environment shows other tasks, which would all read the same rows.
void warn_of_unshared_tasks(const LoaderOptions& options);

}  // namespace batchmill
