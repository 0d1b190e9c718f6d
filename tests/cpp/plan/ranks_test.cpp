#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "batchmill/error.h"
#include "batchmill/loader.h"
#include "core/random.h"
#include "engine/planner.h"
#include "test_support.h"

namespace batchmill {
namespace {

using Numbers = std::vector<int64_t>;

LoaderOptions options_for(int64_t batch_size, std::variant<Shuffle, BlockShuffle> shuffle) {
  LoaderOptions options;
  options.batch_size = batch_size;
  options.shuffle = shuffle;
  options.threads = 1;
  options.rank = 0;
  options.world_size = 1;
  return options;
}

// Plays an epoch from the plan alone, which is cheap enough for any number of ranks.
class Simulation {
 public:
  Simulation(int64_t rows, const LoaderOptions& options)
      : planner_(numbered(rows), options), seen_(rows) {}

  /// Runs up to `steps` more steps on `world_size` ranks, and returns each rank's rows.
  std::vector<Numbers> run(int world_size, int64_t steps = INT64_MAX) {
    phases_.push_back({world_size});
    const SchedulePtr schedule = planner_.schedule({3, phases_, planner_.continued({}).order});
    phases_.back().steps = steps = std::min(steps, schedule->steps(0));
    dropped = schedule->dropped();
    std::vector<Numbers> ranks(world_size);
    for (int rank = 0; rank < world_size; ++rank) {
      const int64_t behind = schedule->steps(0) - schedule->steps(rank);
      EXPECT_TRUE(behind == 0 || (behind == 1 && planner_.options().shard == Shard::Uneven));
      for (int64_t step = 0, end = std::min(steps, schedule->steps(rank)); step < end;) {
        for (const PlannedBatch& batch : schedule->batches_from(rank, step)) {
          if (step++ < end) take(batch, ranks[rank]);
        }
      }
    }
    return ranks;
  }

  int64_t rows_seen(int times) const { return std::ranges::count(seen_, times); }

  int64_t given = 0;
  int64_t repeated = 0;
  int64_t dropped = 0;

 private:
  void take(const PlannedBatch& batch, Numbers& rows) {
    const int64_t size = std::ssize(batch.rows);
    const LoaderOptions& options = planner_.options();
    EXPECT_TRUE(size >= (options.drop_last ? options.batch_size : 1) && size <= options.batch_size);
    for (const int64_t row : batch.rows) ++seen_.at(row);
    rows.insert(rows.end(), batch.rows.begin(), batch.rows.end());
    given += size;
    repeated += batch.repeated;
  }

  Planner planner_;
  std::vector<Phase> phases_;
  std::vector<int> seen_;
};

int64_t blocks_touched(const std::vector<Numbers>& ranks, int64_t block_rows) {
  int64_t total = 0;
  for (const Numbers& rows : ranks) {
    std::set<int64_t> blocks;
    for (const int64_t row : rows) blocks.insert(row / block_rows);
    total += std::ssize(blocks);
  }
  return total;
}

TEST(Ranks, AnyHistoryOfWorldSizesGivesEachRowOnce) {
  Random random(8);
  for (int trial = 0; trial < 3000; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t rows = random.below(trial % 2 == 0 ? 30 : 600);
    const int64_t block = 1 + random.below(20);
    LoaderOptions options = options_for(1 + random.below(9), Shuffle::Off);
    if (trial % 3 == 1) options.shuffle = Shuffle::Exact;
    if (trial % 3 == 2) options.shuffle = BlockShuffle{block, block + random.below(80)};
    options.seed = trial;
    options.drop_last = random.below(4) == 0;
    options.shard = random.below(3) == 0 ? Shard::Uneven : Shard::Even;

    Simulation epoch(rows, options);
    for (int64_t phase = random.below(4); phase >= 0; --phase) {
      const int world_size = 1 + static_cast<int>(random.below(random.below(5) == 0 ? 64 : 6));
      const int64_t left = epoch.rows_seen(0);
      const int64_t before = epoch.repeated;
      epoch.run(world_size, phase == 0 ? INT64_MAX : random.below(8));
      // Equal steps need a row for each rank in each of the fewest steps that hold the rows.
      const int64_t needed = ceil_div(left, options.batch_size * world_size) * world_size;
      const bool may_repeat = options.shard == Shard::Even && !options.drop_last;
      ASSERT_TRUE(epoch.repeated == before || (may_repeat && needed > left));
      ASSERT_LT(epoch.dropped, options.batch_size * world_size);
    }
    ASSERT_EQ(epoch.rows_seen(0), epoch.dropped);
    ASSERT_EQ(epoch.given - epoch.repeated, rows - epoch.dropped);
    ASSERT_TRUE(options.drop_last || epoch.dropped == 0);
  }
}

TEST(Ranks, AThousandRanksShareTheRowsAndShrinkTwice) {
  constexpr int64_t kRows = 300'007;
  for (const auto& options : {options_for(8, Shuffle::Off), options_for(8, Shuffle::Exact),
                              options_for(8, BlockShuffle{16, 128})}) {
    Simulation whole(kRows, options);
    whole.run(1024);
    EXPECT_EQ(whole.rows_seen(1), kRows);

    Simulation elastic(kRows, options);
    elastic.run(1024, 11);
    EXPECT_EQ(elastic.rows_seen(1), 1024 * 11 * 8);
    elastic.run(1000, 7);
    elastic.run(3);
    EXPECT_EQ(elastic.rows_seen(1), kRows);
  }
}

TEST(Ranks, ShardsOfEightBlocksShareFewOfThem) {
  constexpr int64_t kBlock = 50;
  for (const int world_size : {2, 3, 64, 1024}) {
    const int64_t blocks = 8 * world_size;
    Simulation epoch(blocks * kBlock + 7, options_for(16, BlockShuffle{kBlock, 4 * kBlock}));
    EXPECT_LE(blocks_touched(epoch.run(world_size), kBlock), blocks * 13 / 10) << world_size;
  }
}

TEST(Ranks, ShardsShareFewBlocksAfterTheWorldSizeChanges) {
  constexpr int64_t kBlock = 50;
  const LoaderOptions options = options_for(16, BlockShuffle{kBlock, 8 * kBlock});
  for (const auto& [before, after] : {std::pair(64, 3), {3, 64}, {1024, 700}}) {
    const int64_t rows = 12 * kBlock * std::max(before, after);
    Simulation one(rows, options);
    Simulation many(rows, options);
    one.run(before, 9);
    many.run(before, 9);
    EXPECT_LE(blocks_touched(many.run(after), kBlock),
              blocks_touched(one.run(1), kBlock) * 13 / 10);
  }
}

std::vector<Numbers> rest_of_epoch(Loader& loader) {
  std::vector<Numbers> batches;
  for (const Batch& batch : loader.epoch()) {
    const auto values = batch.array("n").values<int64_t>();
    batches.emplace_back(values.begin(), values.end());
  }
  return batches;
}

TEST(Resume, AtAnyStepYieldsTheSameBatches) {
  LoaderOptions options = options_for(4, BlockShuffle{5, 15});
  options.rank = 1;
  options.world_size = 2;
  Loader whole(numbered(61), options);
  const std::vector<Numbers> first = rest_of_epoch(whole);
  const std::vector<Numbers> second = rest_of_epoch(whole);
  ASSERT_EQ(first.size(), 8);

  Loader running(numbered(61), options);
  Epoch epoch = running.epoch();
  for (int step = 0; step <= 8; ++step, epoch.next()) {
    Loader resumed(numbered(61), options);
    resumed.load_state(running.save_state());
    EXPECT_EQ(rest_of_epoch(resumed), std::vector(first.begin() + step, first.end()));
    EXPECT_EQ(rest_of_epoch(resumed), second);
  }
  Loader resumed(numbered(61), options);
  resumed.load_state(running.save_state());
  EXPECT_EQ(rest_of_epoch(resumed), second);
}

TEST(Resume, AMismatchIsNamedAndChangesNothing) {
  Loader saved(numbered(20), options_for(4, Shuffle::Off));
  saved.set_epoch(7);
  Loader other(numbered(21), options_for(5, Shuffle::Off));
  EXPECT_THAT([&] { other.load_state(saved.save_state()); },
              testing::ThrowsMessage<ValueError>(
                  testing::AllOf(testing::HasSubstr("batch_size was 4 and is 5"),
                                 testing::HasSubstr("rows was 20 and is 21"))));
  EXPECT_EQ(other.next_epoch(), 0);
}

TEST(Resume, ACutOrAlteredStateIsRefusedOrFollowed) {
  Loader loader(numbered(40), options_for(4, BlockShuffle{5, 15}));
  loader.epoch().next();
  const std::string state = loader.save_state();
  for (size_t at = 0; at < state.size(); ++at) {
    EXPECT_THROW(loader.load_state(state.substr(0, at)), ValueError);
    for (const char* const other : {"0", "-", "9999", "99999999999999999999"}) {
      try {
        loader.load_state(std::string(state).replace(at, 1, other));
      } catch (const ValueError&) {
        continue;
      }
      std::set<int64_t> seen;
      for (const Numbers& rows : rest_of_epoch(loader)) {
        for (const int64_t row : rows) EXPECT_TRUE(row >= 0 && row < 40 && seen.insert(row).second);
      }
    }
  }
}

}  // namespace
}  // namespace batchmill
