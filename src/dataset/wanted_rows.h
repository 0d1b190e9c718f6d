#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "core/rows.h"

namespace batchmill {

/// The rows that one read asks of a matrix that is stored by columns, with a quick test for the
/// many values that belong to none.
class WantedRows {
 public:
  struct Place {
    int64_t row;
    int64_t slot;
  };

  WantedRows(std::span<const Run> runs, int64_t rows) : words_(ceil_div(rows, 64)) {
    for (const Run& run : runs) {
      for (int64_t i = 0; i < run.count; ++i) places_.push_back({run.row + i, run.slot + i});
    }
    std::ranges::sort(places_, {}, &Place::row);
    for (size_t i = 0; i < places_.size(); ++i) {
      const int64_t row = places_[i].row;
      if (i > 0 && places_[i - 1].row == row) continue;
      Word& word = words_[row / 64];
      if (word.bits == 0) word.before = starts_.size();
      word.bits |= uint64_t{1} << row % 64;
      starts_.push_back(i);
    }
    starts_.push_back(places_.size());
  }

  const std::vector<Place>& places() const { return places_; }

  /// The range of `places` that are for this row.
  std::pair<size_t, size_t> find(int64_t row) const {
    const Word& word = words_[row / 64];
    const uint64_t bit = uint64_t{1} << row % 64;
    if ((word.bits & bit) == 0) return {};
    const size_t rank = word.before + std::popcount(word.bits & (bit - 1));
    return {starts_[rank], starts_[rank + 1]};
  }

 private:
  struct Word {
    /// One for each of 64 rows, set if it is wanted.
    uint64_t bits = 0;
    /// The distinct wanted rows in earlier words.
    size_t before = 0;
  };

  std::vector<Word> words_;
  std::vector<Place> places_;
  /// The first place of each distinct row, and then the end.
  std::vector<size_t> starts_;
};

}  // namespace batchmill
