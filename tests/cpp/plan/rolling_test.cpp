#include "plan/rolling.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

namespace batchmill {
namespace {

std::vector<int64_t> rows_of(const SequencePtr& sequence, int64_t begin, int64_t end) {
  std::vector<int64_t> rows;
  sequence->append(begin, end, rows);
  return rows;
}

std::vector<int64_t> sorted(std::vector<int64_t> rows) {
  std::ranges::sort(rows);
  return rows;
}

SequencePtr rolled_rows(int64_t rows, int64_t span, uint64_t key = 1) {
  return rolled(stored_order(rows), std::array<int64_t, 2>{0, rows}, span, key);
}

TEST(Rolling, TheDepthIsTheLargestPrimeWhoseSquareFits) {
  EXPECT_EQ(rolling_depth(1), 2);
  EXPECT_EQ(rolling_depth(48), 5);
  EXPECT_EQ(rolling_depth(49), 7);
  EXPECT_EQ(rolling_depth(1'000'000), 997);
}

TEST(Rolling, EachRowComesOnceAndAnyStretchOrRestAgrees) {
  for (const int64_t span : {1, 9, 30, 130}) {
    for (int64_t rows = 0; rows < 150; rows += 1 + rows / 30) {
      const SequencePtr sequence = rolled_rows(rows, span);
      const std::vector<int64_t> all = rows_of(sequence, 0, rows);
      ASSERT_EQ(sorted(all), rows_of(stored_order(rows), 0, rows));
      for (int64_t begin = 0; begin <= rows; ++begin) {
        const std::vector<int64_t> tail(all.begin() + begin, all.end());
        ASSERT_EQ(rows_of(sequence, begin, rows), tail);
        const SequencePtr rest = rest_of(sequence, begin, rows);
        const std::vector<int64_t> left = rows_of(rest, 0, rest->size);
        ASSERT_EQ(sorted(left), sorted(tail));
      }
    }
  }
}

TEST(Rolling, ARestComesBlockByBlockAgain) {
  constexpr int64_t kDepth = 11;
  constexpr int64_t kRows = 500;
  const SequencePtr sequence = rolled_rows(kRows, kDepth * kDepth);
  for (int64_t begin = 0; begin < kRows; ++begin) {
    const SequencePtr rest = rest_of(sequence, begin, kRows);
    const std::vector<int64_t> left = rows_of(rest, 0, rest->size);
    for (int64_t at = kDepth; at < rest->size; ++at) {
      ASSERT_LE(left[at - kDepth] / kDepth, left[at] / kDepth);
    }
  }
}

TEST(Rolling, TheLastRowsDrawOnMostOfASpan) {
  constexpr int64_t kSpan = 101 * 101;
  constexpr int64_t kRows = 5 * kSpan + 17;
  for (uint64_t key = 0; key < 10; ++key) {
    const std::vector<int64_t> last = rows_of(rolled_rows(kRows, kSpan, key), kRows - 64, kRows);
    const auto [least, most] = std::ranges::minmax(last);
    ASSERT_GT(most - least, 0.8 * kSpan);
  }
}

TEST(Rolling, NoRowWaitsLongerThanASpanAndAHalf) {
  constexpr int64_t kSpan = 31 * 31;
  int64_t position = 0;
  for (const int64_t row : rows_of(rolled_rows(5000, kSpan), 0, 5000)) {
    const int64_t entered = std::max<int64_t>(0, row / 31 * 31 - kSpan / 2);
    ASSERT_LE(position++ - entered, kSpan * 3 / 2 + 31);
  }
}

TEST(Rolling, AtMostHalfASpanOfRowsWaits) {
  constexpr int64_t kSpan = 31 * 31;
  int64_t entered = 0;
  int64_t given = 0;
  for (const int64_t row : rows_of(rolled_rows(5000, kSpan), 0, 5000)) {
    entered = std::max(entered, row + 1);
    ASSERT_LE(entered - given++, kSpan / 2 + 31);
  }
}

TEST(Rolling, EvenAShortStretchDrawsOnTheWholeSpan) {
  constexpr int64_t kSpan = 101 * 101;
  const SequencePtr sequence = rolled_rows(5 * kSpan, kSpan);
  for (int64_t begin = 2 * kSpan; begin < 3 * kSpan; begin += 16) {
    const auto [least, most] = std::ranges::minmax(rows_of(sequence, begin, begin + 16));
    ASSERT_GT(most - least, 0.7 * kSpan);
  }
}

TEST(Rolling, ShardsKeepTheirRowsAndTheTailStays) {
  const SequencePtr sequence =
      rolled(stored_order(100), std::array<int64_t, 4>{0, 40, 40, 95}, 50, 3);
  EXPECT_EQ(sorted(rows_of(sequence, 0, 40)), rows_of(stored_order(40), 0, 40));
  EXPECT_THAT(rows_of(sequence, 95, 100), testing::ElementsAre(95, 96, 97, 98, 99));
}

}  // namespace
}  // namespace batchmill
