#pragma once

#include <algorithm>

#include "core/rows.h"

namespace batchmill {

/// A target for dense rows of `width` items, which splits what it is given at the ends of rows. It
/// calls `take(slot, first, items, dtype, count)`, where `first` counts from the row's start.
template <class Take>
Target diverted_by_row(const Target& target, int64_t width, const Take& take) {
  const auto split = [width, take](int64_t first, const std::byte* items, DType dtype,
                                   int64_t count) {
    while (count > 0) {
      const int64_t part = std::min(count, width - first % width);
      take(first / width, first % width, items, dtype, part);
      first += part;
      items += part * item_size(dtype);
      count -= part;
    }
  };
  return target.diverted_to(split, width);
}

}  // namespace batchmill
