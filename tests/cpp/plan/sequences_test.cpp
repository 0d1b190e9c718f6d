#include "batchmill/sequences.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "batchmill/error.h"
#include "batchmill/loader.h"

namespace batchmill {
namespace {

using std::int64_t;
using testing::ElementsAre;
using Numbers = std::vector<int64_t>;

Numbers from_one(int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

// The tokens count from 1 through all rows.
Ragged counting(const Numbers& lengths) {
  Numbers offsets{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(offsets));
  return {Array::copy_of(from_one(offsets.back())), Array::copy_of(offsets)};
}

Batch first_batch(const Ragged& rows, const LoaderOptions& options) {
  return Loader(from_arrays({{"input_ids", rows}}), options).epoch().next().value();
}

TEST(Sequences, ATokenBudgetPadsMasksAndLabels) {
  const Batch batch =
      first_batch(counting({3, 1}), {.batching = TokenBudget{.tokens = 6, .labels = true},
                                     .transforms = {pad("input_ids", {9.0, Side::Left})}});
  EXPECT_THAT(batch.array("input_ids").values<int64_t>(), ElementsAre(9, 9, 4, 1, 2, 3));
  EXPECT_THAT(batch.array("attention_mask").values<int64_t>(), ElementsAre(0, 0, 1, 1, 1, 1));
  EXPECT_THAT(batch.array("labels").values<int64_t>(), ElementsAre(-100, -100, 4, 1, 2, 3));
}

TEST(Sequences, APackMarksWhereItsRowsStart) {
  const Batch batch = first_batch(counting({2, 0, 3}), {.batching = Pack{6}});
  EXPECT_THAT(batch.array("input_ids").values<int64_t>(), ElementsAre(3, 4, 5, 1, 2));
  EXPECT_THAT(batch.array("position_ids").values<int64_t>(), ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(batch.array("cu_seq_lens_q").values<std::int32_t>(), ElementsAre(0, 3, 5, 5));
  EXPECT_EQ(std::get<int64_t>(batch["max_length_k"]), 3);
  EXPECT_THROW(first_batch(counting({7}), {.batching = Pack{6}}), ValueError);
}

TEST(Sequences, MatricesArePaddedOnBothAxesAndMustFillTheirShapes) {
  Ragged rows = counting({2, 2});
  rows.shapes = Array::copy_of(Numbers{1, 2, 2, 1}).reshaped({2, 2});
  const Batch batch = first_batch(rows, {.batch_size = 2});
  EXPECT_THAT(batch.array("input_ids").values<int64_t>(), ElementsAre(1, 2, 0, 0, 3, 0, 4, 0));
  rows.shapes = Array::copy_of(Numbers{1, 2, 2, 2}).reshaped({2, 2});
  EXPECT_THROW(first_batch(rows, {.batch_size = 2}), ValueError);
}

TEST(Sequences, SplitRowsResumeOnOtherRanksWithEachTokenOnce) {
  Numbers lengths;
  for (int64_t row = 0; row < 90; ++row) lengths.push_back(row * 37 % 41);
  const Ragged rows = counting(lengths);
  const Dataset dataset = from_arrays({{"input_ids", rows}});
  for (const bool in_blocks : {false, true}) {
    LoaderOptions options{.batching = Pack{.tokens = 16, .overlong = Overlong::Split},
                          .shuffle = Shuffle::Exact};
    if (in_blocks) options.shuffle = BlockShuffle{2, 12};
    Numbers seen;
    std::string state;
    for (const auto& [world, steps] : {std::pair(5, 7), std::pair(2, 11), std::pair(3, 1000)}) {
      const std::string saved = state;
      for (int rank = 0; rank < world; ++rank) {
        options.rank = rank;
        options.world_size = world;
        Loader loader(dataset, options);
        if (!saved.empty()) loader.load_state(saved);
        int taken = 0;
        for (const Batch& batch : loader.epoch()) {
          std::ranges::copy(batch.array("input_ids").values<int64_t>(), std::back_inserter(seen));
          if (++taken == steps) break;
        }
        state = loader.save_state();
      }
    }
    std::ranges::sort(seen);
    EXPECT_EQ(seen, from_one(rows.values.size()));
  }
}

}  // namespace
}  // namespace batchmill
