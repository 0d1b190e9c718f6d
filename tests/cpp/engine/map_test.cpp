#include <gmock/gmock.h>

#include <atomic>
#include <semaphore>
#include <set>
#include <thread>

#include "batchmill/batchmill.h"
#include "sample_file.h"

namespace batchmill {
namespace {

using std::int64_t;
using std::uint64_t;

Loader loader_with(std::vector<TransformPtr> transforms) {
  return {open({counting_file({200, 1}, {10, 1})}),
          {.batch_size = 4, .transforms = std::move(transforms), .cache = false, .threads = 3}};
}

int64_t first_row(const Batch& batch) { return batch.rows.values<int64_t>()[0]; }

TransformPtr noting_seed(const std::string& name) {
  return map_batches([name](Batch batch, uint64_t seed) {
    batch.fields.emplace_back(name, static_cast<int64_t>(seed));
    return batch;
  });
}

std::vector<int64_t> seeds_of(Epoch epoch) {
  std::vector<int64_t> seeds;
  for (const Batch& batch : epoch) {
    for (const char* name : {"a", "b"}) seeds.push_back(std::get<int64_t>(batch[name]));
  }
  return seeds;
}

TEST(Map, RunsInOrderAfterTheOtherTransformsAndAheadOfTheCaller) {
  std::counting_semaphore<> calls(0);
  int64_t count = 0;
  const auto number = [&](Batch batch) {
    batch.array("x").values<double>()[0] += 0.5;
    batch.fields.emplace_back("call", count++);
    calls.release();
    return batch;
  };
  Epoch epoch = loader_with({cast("x", DType::Float64), map_batches(number)}).epoch();
  epoch.next();
  for (int ahead = 0; ahead < 3; ++ahead) calls.acquire();
  int64_t step = 1;
  for (const Batch& batch : epoch) {
    EXPECT_EQ(std::get<int64_t>(batch["call"]), step);
    EXPECT_EQ(batch.array("x").values<double>()[0], static_cast<double>(4 * step++) + 0.5);
  }
  EXPECT_EQ(step, 50);
}

TEST(Map, AnExceptionTakesThePlaceOfItsBatch) {
  Loader loader = loader_with({map_batches([](Batch batch) {
    if (first_row(batch) == 4) throw std::domain_error("row 4");
    return batch;
  })});
  Epoch epoch = loader.epoch();
  EXPECT_EQ(first_row(epoch.next().value()), 0);
  EXPECT_THROW(epoch.next(), std::domain_error);
  EXPECT_EQ(first_row(epoch.next().value()), 8);
  EXPECT_EQ(loader.stats().batches, 3);
}

TEST(Map, SeedsDifferAndResumeExactly) {
  const auto make = [] { return loader_with({noting_seed("a"), noting_seed("b")}); };
  Loader whole = make();
  const std::vector<int64_t> seeds = seeds_of(whole.epoch());
  std::set distinct(seeds.begin(), seeds.end());
  for (const int64_t seed : seeds_of(whole.epoch())) distinct.insert(seed);
  EXPECT_EQ(distinct.size(), 200);

  Loader stopped = make();
  Epoch epoch = stopped.epoch();
  for (int step = 0; step < 7; ++step) epoch.next();
  Loader resumed = make();
  resumed.load_state(stopped.save_state());
  EXPECT_EQ(seeds_of(resumed.epoch()), std::vector(seeds.begin() + 14, seeds.end()));
}

TEST(Map, ABatchThatWasNotAcceptedIsMappedAgain) {
  Epoch epoch = loader_with({noting_seed("a")}).epoch();
  epoch.next();
  const Batch offered = epoch.offer().value();
  const Batch again = epoch.next().value();
  EXPECT_EQ(first_row(again), 4);
  EXPECT_EQ(std::get<int64_t>(again["a"]), std::get<int64_t>(offered["a"]));
}

TEST(Map, NoCallOutlivesItsEpoch) {
  std::binary_semaphore entered(0);
  std::atomic<bool> ended = false;
  const auto slow = [&](Batch batch) {
    if (first_row(batch) != 4) return batch;
    entered.release();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    ended = true;
    return batch;
  };
  {
    Epoch epoch = loader_with({map_batches(slow)}).epoch();
    epoch.next();
    entered.acquire();
  }
  EXPECT_TRUE(ended);
}

TEST(Map, MisuseIsRefused) {
  EXPECT_THROW(map_batches(std::function<Batch(Batch)>()), ValueError);
  EXPECT_THROW(loader_with({noting_seed("a"), cast("x", DType::Int8)}), ValueError);
  EXPECT_THROW(loader_with({noting_seed("a"), nullptr}), ValueError);
}

}  // namespace
}  // namespace batchmill
