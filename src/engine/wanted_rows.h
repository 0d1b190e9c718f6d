#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/rows.h"

namespace batchmill {

/// Sorts by the member `row`, which is below `rows`, and keeps the order of equal ones. With small
/// rows, a comparison sort would cost more than reading them.
template <class Wanted>
void sort_by_row(std::vector<Wanted>& wanted, int64_t rows) {
  constexpr int kBits = 11;
  if (wanted.size() < 1024) {
    std::ranges::stable_sort(wanted, {}, &Wanted::row);
    return;
  }
  if (std::ranges::is_sorted(wanted, {}, &Wanted::row)) return;
  std::vector<Wanted> other(wanted.size());
  for (int shift = 0; (rows - 1) >> shift != 0; shift += kBits) {
    const auto digit = [&](const Wanted& one) { return one.row >> shift & ((1 << kBits) - 1); };
    std::array<size_t, 1 << kBits> starts{};
    for (const Wanted& one : wanted) ++starts[digit(one)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    for (const Wanted& one : wanted) other[starts[digit(one)]++] = one;
    wanted.swap(other);
  }
}

/// Gives each distinct row of a sorted list a slot, and returns the runs that fill those. `place`
/// is told each entry's slot.
template <class Wanted, class Place>
std::vector<Run> assign_slots(std::vector<Wanted>& sorted, const Place& place) {
  std::vector<Run> runs;
  int64_t count = 0;
  int64_t last = -2;
  for (Wanted& one : sorted) {
    if (one.row > last + 1) runs.push_back({one.row, 0, count});
    if (std::exchange(last, one.row) != one.row) {
      ++runs.back().count;
      ++count;
    }
    place(one, count - 1);
  }
  return runs;
}

}  // namespace batchmill
