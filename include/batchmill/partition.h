#pragma once

#include <cstdint>
#include <vector>

#include "batchmill/dataset.h"

namespace batchmill {

/// The rows from `begin` up to but not including `end`.
struct Partition {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// An estimate of their size once decoded, with sparse fields kept sparse.
  std::int64_t bytes = 0;
};

/// Cuts all rows, in order, into at most `count` ranges of about equal length, for readers that
/// work apart. The cuts lie on the chunk edges of the largest field, so there are fewer ranges if
/// it has few chunks. None is empty. Reads row lengths, but no values.
std::vector<Partition> partition(const Dataset& dataset, std::int64_t count);

}  // namespace batchmill
