// What every kind of Sampling and Batching promises. A new kind adds a line to a list below.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "batchmill/error.h"
#include "dataset/table.h"
#include "engine/planner.h"
#include "plan/mixture.h"
#include "plan/row_weights.h"
#include "test_support.h"

namespace batchmill {
namespace {

using Numbers = std::vector<int64_t>;
using testing::HasSubstr;

constexpr int64_t kRows = 203;
constexpr Order kExact{Order::Kind::Exact};
constexpr Order kBlocks{Order::Kind::Blocks, 5, 40};

int64_t length_of(int64_t row) { return 1 + row * 7 % 13; }

Dataset documents() {
  Numbers offsets{0};
  Numbers labels;
  for (const int64_t row : numbers_below(kRows)) {
    offsets.push_back(offsets.back() + length_of(row));
    labels.push_back(row < 20 ? 0 : 1);
  }
  return from_arrays(
      {{"input_ids", Ragged{Array::copy_of(Numbers(offsets.back())), Array::copy_of(offsets)}},
       {"label", Array::copy_of(labels)}});
}

Numbers stretch(const SequencePtr& sequence, int64_t begin = 0, int64_t end = kRows) {
  Numbers rows;
  sequence->append(begin, end, rows);
  std::ranges::transform(rows, rows.begin(), row_of_item);
  return rows;
}

// The shares that the labels have anyway, so that an epoch has each row once.
Shares natural_shares(ShareUnit unit) {
  Shares shares{"label", {}, unit};
  for (const int64_t row : numbers_below(kRows)) {
    shares.shares[int64_t{row < 20 ? 0 : 1}] +=
        static_cast<double>(unit == ShareUnit::Rows ? 1 : length_of(row));
  }
  return shares;
}

struct SamplingKind {
  std::string name;
  Order order;
  LoaderOptions options;
};

class EverySampling : public testing::TestWithParam<SamplingKind> {
 protected:
  static Sampling make(const SamplingKind& kind = GetParam()) {
    const Dataset dataset = documents();
    const ColumnPtr labels = dataset.table().column("label");
    Population population{kind.options, kRows, labels};
    if (kind.options.weights) population.weights = std::make_shared<RowWeights>(kind.options);
    if (kind.options.balance) population.weights = std::make_shared<RowWeights>(*labels, "label");
    if (kind.options.shares) {
      population.mixture = std::make_shared<Mixture>(
          *kind.options.shares, *labels, dataset.table().column("input_ids"), std::nullopt);
    }
    return make_sampling(kind.order, population);
  }
};

const std::vector<SamplingKind>& sampling_kinds() {
  static const std::vector<SamplingKind> kinds{
      {"stored"},
      {"exact", kExact},
      {"blocks", kBlocks},
      {"weighted", kExact, {.weights = std::vector<double>(kRows, 1)}},
      {"weighted_blocks", kBlocks, {.weights = std::vector<double>(kRows, 1)}},
      {"balanced", kExact, {.balance = "label"}},
      {"balanced_blocks", kBlocks, {.balance = "label"}},
      {"shares", kExact, {.shares = natural_shares(ShareUnit::Rows)}},
      {"shares_blocks", kBlocks, {.shares = natural_shares(ShareUnit::Rows)}},
      {"token_shares", kExact, {.shares = natural_shares(ShareUnit::Tokens)}},
      {"token_shares_blocks", kBlocks, {.shares = natural_shares(ShareUnit::Tokens)}}};
  return kinds;
}

TEST_P(EverySampling, GivesEachRowOnceUnlessItDraws) {
  Numbers rows = stretch(make().rows({1}));
  ASSERT_EQ(make().rows({1})->size, kRows);
  std::ranges::sort(rows);
  EXPECT_TRUE(rows.front() >= 0 && rows.back() < kRows);
  if (!GetParam().options.weights && !GetParam().options.balance) {
    EXPECT_EQ(rows, numbers_below(kRows));
  }
}

TEST_P(EverySampling, GivesAnyStretchAsItIsInTheWhole) {
  const Numbers whole = stretch(make().rows({1}));
  const SequencePtr again = make().rows({1});
  for (int64_t end = kRows; end >= 0; end -= 7) {
    for (int64_t begin = end; begin >= 0; begin -= 11) {
      ASSERT_EQ(stretch(again, begin, end), Numbers(whole.begin() + begin, whole.begin() + end));
    }
  }
}

TEST_P(EverySampling, FollowsItsKeyIfItShuffles) {
  EXPECT_EQ(stretch(make().rows({1})) == stretch(make().rows({2})), GetParam().order == Order{});
}

TEST_P(EverySampling, IsToldApartByItsTextAndByItsState) {
  const auto state_of = [](const SamplingKind& kind) {
    const Sampling sampling = make(kind);
    Fingerprint print = sampling.layout;
    sampling.identify(print);
    return write_state({{0, {{1, 1}}, kind.order}, print});
  };
  for (const SamplingKind& other : sampling_kinds()) {
    EXPECT_EQ(make(other).text == make().text, other.name == GetParam().name);
    EXPECT_EQ(state_of(other) == state_of(GetParam()), other.name == GetParam().name);
  }
  EXPECT_EQ(read_state(state_of(GetParam())).position.order, GetParam().order);
  EXPECT_EQ(make().layout.empty(), !make().blocks);
}

TEST_P(EverySampling, IsBuiltUnderTheVersionThatItsStateHolds) {
  SamplingKind later = GetParam();
  later.order.version = kOrderVersion + 1;
  EXPECT_THROW(make(later), ValueError);
  EXPECT_THAT(write_state({{0, {{1, 1}}, later.order}}),
              HasSubstr(fmt::format("\"order_version\":{}", kOrderVersion + 1)));
}

INSTANTIATE_TEST_SUITE_P(Conformance, EverySampling, testing::ValuesIn(sampling_kinds()),
                         [](const auto& kind) { return kind.param.name; });

struct BatchingKind {
  std::string name;
  LoaderOptions options;
};

RowLists rows_one_by_one(int64_t /*epoch*/) {
  return [row = kRows]() mutable { return row > 0 ? std::optional(Numbers{--row}) : std::nullopt; };
}

std::vector<BatchingKind> batching_kinds() {
  std::vector<BatchingKind> kinds{{"fixed_size", {.batch_size = 6}},
                                  {"token_budget", {.batching = TokenBudget{40}}},
                                  {"pack", {.batching = Pack{40}}},
                                  {"groups", {.groups = Groups{{"label"}, 3, 2, ShortRun::Keep}}}};
  for (BatchingKind kind : std::vector(kinds)) {
    kind.name += "_in_windows";
    kind.options.shuffle = BlockShuffle{5, 40};
    kinds.push_back(kind);
  }
  for (BatchingKind kind : std::vector(kinds)) {
    kind.name += "_mixed";
    kind.options.shares = natural_shares(ShareUnit::Tokens);
    if (!kind.options.groups) kinds.push_back(kind);
  }
  kinds.push_back({"row_lists", {.sampler = rows_one_by_one}});
  return kinds;
}

class EveryBatching : public testing::TestWithParam<BatchingKind> {
 protected:
  using Batches = std::vector<std::pair<Numbers, uint64_t>>;

  // Row lists are never shared out.
  static int world_size() { return GetParam().options.sampler ? 1 : 3; }

  // The rows and the key of each batch.
  static Batches batches(int rank, int64_t step = 0, int64_t epoch = 0) {
    LoaderOptions options = GetParam().options;
    options.rank = rank;
    options.world_size = world_size();
    const Planner planner(documents(), options);
    Position position = planner.continued({epoch});
    position.phases.back().steps = step;
    const BatchSource source = planner.batches(position);
    Batches all;
    for (auto some = source(); !some.empty(); some = source()) {
      for (const PlannedBatch& batch : some) all.emplace_back(batch.rows, batch.key);
    }
    return all;
  }
};

TEST_P(EveryBatching, GivesEachRowOnceInEqualSteps) {
  Numbers seen;
  for (int rank = 0; rank < world_size(); ++rank) {
    EXPECT_EQ(batches(rank).size(), batches(0).size());
    for (const auto& [rows, key] : batches(rank)) seen.insert(seen.end(), rows.begin(), rows.end());
  }
  std::ranges::sort(seen);
  EXPECT_EQ(seen, numbers_below(kRows));
}

TEST_P(EveryBatching, GoesOnFromAnyStep) {
  const Batches whole = batches(world_size() - 1);
  for (int64_t step = 0; step <= std::ssize(whole); ++step) {
    ASSERT_EQ(batches(world_size() - 1, step), Batches(whole.begin() + step, whole.end()));
  }
}

TEST_P(EveryBatching, SeedsEachBatchOfEachRankAndEpochDifferently) {
  std::set<uint64_t> keys;
  for (int turn = 0; turn < 2 * world_size(); ++turn) {
    for (const auto& [rows, key] : batches(turn / 2, 0, turn % 2))
      ASSERT_TRUE(keys.insert(key).second);
  }
}

TEST_P(EveryBatching, NeverPassesItsLargestBatch) {
  const Dataset dataset = documents();
  const Planner planner(dataset, GetParam().options);
  const Batching& batching = planner.batching();
  const Extent worst = batching.worst(*dataset.table().column("input_ids"));
  EXPECT_LE(batching.usual_rows, batching.most_rows);
  for (const auto& [rows, key] : batches(0)) {
    EXPECT_LE(std::ssize(rows), batching.most_rows);
    EXPECT_LE(std::transform_reduce(rows.begin(), rows.end(), int64_t{0}, std::plus(), length_of),
              worst.elements);
  }
}

TEST_P(EveryBatching, IsToldApartByItsTextAndByItsState) {
  const Planner own(documents(), GetParam().options);
  for (const BatchingKind& kind : batching_kinds()) {
    const Planner other(documents(), kind.options);
    const auto first_word = [](const std::string& name) { return name.substr(0, name.find('_')); };
    const bool same = first_word(kind.name) == first_word(GetParam().name);
    EXPECT_EQ(other.batching().text({}) == own.batching().text({}), same);
    EXPECT_EQ(other.batching().identity == own.batching().identity, same);
  }
  EXPECT_THAT(own.explain(), HasSubstr(own.batching().text(own.continued({}).order)));
}

INSTANTIATE_TEST_SUITE_P(Conformance, EveryBatching, testing::ValuesIn(batching_kinds()),
                         [](const auto& kind) { return kind.param.name; });

}  // namespace
}  // namespace batchmill
