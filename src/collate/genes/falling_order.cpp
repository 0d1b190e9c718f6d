// Sorting a cell by comparisons would take longer than decoding it. So a radix sort orders the
// values by a coarse key, and comparisons settle only the few that it could not tell apart.

#include "collate/genes/falling_order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "collate/genes/vocabulary.h"
#include "core/cloned.h"

namespace batchmill::genes {
namespace {

constexpr int kDigitBits = 9;
constexpr std::uint32_t kDigits = 1 << kDigitBits;

// It rises as the value falls.
BATCHMILL_INLINED uint64_t key_for(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits >> 63 != 0 ? bits : bits ^ INT64_MAX;
}

// Spreads the range of the row's own keys over two digits.
BATCHMILL_CLONED void make_coarse(const double* values, size_t count, std::uint32_t* coarse) {
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  for (size_t i = 0; i < count; ++i) {
    least = std::min(least, key_for(values[i]));
    most = std::max(most, key_for(values[i]));
  }
  const int shift = std::max(0, 64 - std::countl_zero(most - least) - 2 * kDigitBits);
  for (size_t i = 0; i < count; ++i) {
    coarse[i] = static_cast<std::uint32_t>((key_for(values[i]) - least) >> shift);
  }
}

void sort_by_digits(std::span<const std::uint32_t> coarse, std::span<std::uint32_t> spare,
                    std::span<std::uint32_t> order) {
  std::array<std::uint32_t, kDigits> low{};
  std::array<std::uint32_t, kDigits> high{};
  for (const std::uint32_t key : coarse) {
    ++low[key % kDigits];
    ++high[key / kDigits];
  }
  for (std::uint32_t digit = 0, lows = 0, highs = 0; digit < kDigits; ++digit) {
    lows += std::exchange(low[digit], lows);
    highs += std::exchange(high[digit], highs);
  }
  for (std::uint32_t i = 0; i < coarse.size(); ++i) spare[low[coarse[i] % kDigits]++] = i;
  for (const std::uint32_t i : spare) order[high[coarse[i] / kDigits]++] = i;
}

}  // namespace

std::span<const std::uint32_t> falling_order(std::span<const double> values) {
  thread_local std::vector<std::uint32_t> scratch;
  const size_t count = values.size();
  const std::span room = room_in(scratch, 3 * std::ssize(values));
  const std::span order = room.first(count);
  const std::span coarse = room.last(count);
  make_coarse(values.data(), count, coarse.data());
  sort_by_digits(coarse, room.subspan(count, count), order);
  const auto comes_first = [&](std::uint32_t a, std::uint32_t b) {
    return values[a] > values[b] || (values[a] == values[b] && a < b);
  };
  for (size_t i = 1; i < count; ++i) {
    if (values[order[i]] <= values[order[i - 1]]) continue;
    const std::uint32_t key = coarse[order[i]];
    size_t begin = i - 1;
    while (begin > 0 && coarse[order[begin - 1]] == key) --begin;
    while (i + 1 < count && coarse[order[i + 1]] == key) ++i;
    std::ranges::sort(order.subspan(begin, i + 1 - begin), comes_first);
  }
  return order;
}

}  // namespace batchmill::genes
