#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "batchmill/batchmill.h"
#include "engine/row_pool.h"
#include "sample_file.h"

namespace batchmill {
namespace {

TEST(RowPool, RecordsKeepTheirBytesUntilTheirSlabIsFreed) {
  RowPool pool(4 * kMiB, 100);
  std::vector<std::pair<std::byte*, int64_t>> records;
  for (int64_t i = 0; i < 3000; ++i) {
    const int64_t bytes = i % 500 == 0 ? 20'000 : 1 + i % 190;
    std::byte* const record = pool.allocate(i % 10, bytes, pool.capacity());
    std::memset(records.emplace_back(record, bytes).first, static_cast<int>(i % 251), bytes);
  }
  pool.free_before(5);
  while (std::byte* const record = pool.allocate(20, 150, pool.capacity()))
    std::memset(record, 255, 150);
  for (int64_t i = 0; i < 3000; ++i) {
    const auto [record, bytes] = records[i];
    if (i % 10 >= 5) {
      ASSERT_EQ(std::count(record, record + bytes, static_cast<std::byte>(i % 251)), bytes);
    }
  }
  EXPECT_LE(pool.used(), pool.capacity());
  EXPECT_GT(pool.used(), 0.99 * pool.capacity());
  pool.free_before(21);
  EXPECT_EQ(pool.used(), 0);
}

TEST(RowPool, NothingIsGivenPastTheLimit) {
  for (const int64_t bytes : {100, 300'000}) {
    RowPool pool(4 * kMiB, 100);
    int64_t given = 0;
    while (pool.allocate(given % 3, bytes, kMiB)) given += bytes;
    EXPECT_LE(given, kMiB);
    EXPECT_GT(given, 0.85 * kMiB);
  }
}

TEST(RowPool, FreedPagesMakeWayForLargeRecordsAndComeBack) {
  RowPool pool(4 * kMiB, 100);
  int64_t slab = 0;
  for (const int64_t bytes : {100, 300'000, 100}) {
    std::vector<std::byte*> records;
    while (std::byte* const record = pool.allocate(slab, bytes, pool.capacity()))
      std::memset(records.emplace_back(record), 7, bytes);
    EXPECT_GT(std::ssize(records) * bytes, 0.9 * pool.capacity());
    EXPECT_LE(pool.used(), pool.capacity());
    EXPECT_EQ(std::set(records.begin(), records.end()).size(), records.size());
    pool.free_before(++slab);
  }
}

constexpr int64_t kPoolRows = 6000;
constexpr int64_t kPoolWidth = 100;

// Checks the values of the rest of an epoch, and returns its rows.
std::vector<int64_t> checked_rows(Loader& loader) {
  std::vector<int64_t> served;
  for (const Batch& batch : loader.epoch()) {
    const auto* value = batch.array("x").values<std::int32_t>().data();
    for (const int64_t row : batch.rows.values<int64_t>()) {
      EXPECT_EQ(value[0], row * kPoolWidth);
      EXPECT_EQ(value[kPoolWidth - 1], row * kPoolWidth + kPoolWidth - 1);
      value += kPoolWidth;
      served.push_back(row);
    }
  }
  return served;
}

TEST(Pool, ThreadsAndASmallerBudgetChangeNoRowOfARollingOrder) {
  const Dataset dataset = open({counting_file({kPoolRows, kPoolWidth}, {20, kPoolWidth})});
  LoaderOptions options{.batch_size = 16, .shuffle = Shuffle::Auto, .memory = kMiB, .threads = 1};
  Loader alone(dataset, options);
  ASSERT_THAT(alone.explain(), testing::HasSubstr("rolling shuffle"));
  std::vector<int64_t> rows = checked_rows(alone);
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), kPoolRows);
  EXPECT_LT(alone.stats().bytes_decoded, 1.02 * kPoolRows * kPoolWidth * 4);

  options.threads = 4;
  Loader shared(dataset, options);
  EXPECT_EQ(checked_rows(shared), rows);

  Loader stopped(dataset, options);
  Epoch epoch = stopped.epoch();
  epoch.next();
  rows.erase(rows.begin(), rows.begin() + 16);
  options.memory = kMiB / 2;
  Loader cramped(dataset, options);
  cramped.load_state(stopped.save_state());
  EXPECT_EQ(checked_rows(cramped), rows);
  EXPECT_GT(cramped.stats().bytes_decoded, 1.2 * kPoolRows * kPoolWidth * 4);
}

}  // namespace
}  // namespace batchmill
