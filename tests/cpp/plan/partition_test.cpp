#include "batchmill/partition.h"
#include <gmock/gmock.h>
#include <algorithm>
#include <utility>
#include "batchmill/error.h"
#include "test_support.h"

namespace batchmill {
namespace {

TEST(Partition, RangesCoverAllRowsInOrder) {
  for (const int64_t rows : {0, 1, 7, 1000}) {
    for (const int64_t count : {int64_t{1}, int64_t{3}, int64_t{1000}, INT64_MAX}) {
      const std::vector<Partition> ranges = partition(numbered(rows), count);
      EXPECT_EQ(std::ssize(ranges), std::min(rows, count));
      int64_t end = 0;
      for (const Partition& range : ranges) {
        EXPECT_EQ(range.begin, std::exchange(end, range.end));
        EXPECT_EQ(range.bytes, 8 * (range.end - range.begin));
      }
      EXPECT_EQ(end, rows);
    }
  }
  EXPECT_THROW(partition(numbered(3), 0), ValueError);
}

}  // namespace
}  // namespace batchmill
