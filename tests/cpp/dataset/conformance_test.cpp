// What every kind of column has to do. A new kind joins in column_subjects.cpp.

#include <gmock/gmock.h>

#include <algorithm>
#include <typeinfo>

#include "batchmill/batchmill.h"
#include "cache/cache_support.h"
#include "cache/cached_column.h"
#include "core/dtype.h"
#include "core/random.h"
#include "dataset/column_subjects.h"
#include "dataset/table.h"

namespace batchmill::conformance {
namespace {

// Each kind by itself, and under views that are nested in each other.
std::vector<Subject> subjects() {
  std::vector<Subject> all = column_subjects();
  for (const Subject& base : column_subjects()) {
    const auto make = [base] {
      const Dataset whole(Table::of({{"x", base.make()}}));
      const Dataset joined =
          concat({whole.take(counting(kRows - 1, 40, -2)), whole.slice(3, 3), whole});
      return joined.slice(10, 130).take(counting(119, 120, -1)).table().column("x");
    };
    all.push_back({base.name + "InViews", make, [base](int64_t row) {
                     const int64_t joined = 129 - row;
                     return base.expected(joined < 40 ? kRows - 1 - 2 * joined : joined - 40);
                   }});
  }
  return all;
}

Numbers as_numbers(const Array& array, int64_t first, int64_t count) {
  Numbers numbers(count);
  convert(array.data.get() + first * item_size(array.dtype), array.dtype,
          reinterpret_cast<std::byte*>(numbers.data()), DType::Int64, count);
  return numbers;
}

Numbers row_of(const Batch& batch, int64_t i) {
  if (const auto* strings = std::get_if<Strings>(&batch["x"])) {
    const int64_t per_row = strings->size() / batch.size();
    Numbers bytes;
    for (int64_t k = i * per_row; k < (i + 1) * per_row; ++k) {
      bytes.insert(bytes.end(), (*strings)[k].begin(), (*strings)[k].end());
      bytes.push_back(-1);
    }
    return bytes;
  }
  if (const auto* ragged = std::get_if<Ragged>(&batch["x"])) {
    const auto at = ragged->offsets.values<int64_t>();
    return as_numbers(ragged->values, at[i], at[i + 1] - at[i]);
  }
  const int64_t width = batch.array("x").size() / batch.size();
  if (!batch.lengths.contains("x")) return as_numbers(batch.array("x"), i * width, width);
  const auto lengths = batch.lengths.at("x").values<int64_t>();
  if (std::ssize(lengths) == batch.size())
    return as_numbers(batch.array("x"), i * width, lengths[i]);
  Numbers cells;
  for (int64_t line = 0; line < lengths[2 * i]; ++line) {
    const int64_t first = i * width + line * batch.array("x").shape[2];
    std::ranges::copy(as_numbers(batch.array("x"), first, lengths[2 * i + 1]),
                      std::back_inserter(cells));
  }
  return cells;
}

class AnyColumn : public testing::TestWithParam<Subject> {
 protected:
  static void expect_right(const Batch& batch) {
    for (int64_t i = 0; i < batch.size(); ++i) {
      ASSERT_EQ(row_of(batch, i), GetParam().expected(batch.rows.values<int64_t>()[i]));
    }
  }

  const ColumnPtr column = GetParam().make();
  const Dataset dataset{Table::of({{"x", column}})};
};

TEST_P(AnyColumn, ReadsRowsInAnyOrderWithRepeats) {
  Random random(1);
  for (const int count : {0, 1, 7, 300}) {
    Numbers rows(count);
    for (int64_t& row : rows) row = random.below(dataset.size());
    const Batch batch = dataset.read(rows);
    EXPECT_THAT(batch.rows.values<int64_t>(), testing::ElementsAreArray(rows));
    expect_right(batch);
  }
}

TEST_P(AnyColumn, HasBlocksThatHoldEachRowOnce) {
  for (const int64_t size : {1, 5, 32, 1000}) {
    const Blocks blocks = column->blocks(size);
    ASSERT_EQ(blocks.rows(), column->rows());
    EXPECT_GT(blocks.ends[0], 0);
    EXPECT_EQ(std::ranges::adjacent_find(blocks.ends, std::greater_equal{}), blocks.ends.end());
    Numbers rows(blocks.rows());
    for (int64_t at = 0; at < blocks.rows(); ++at) rows[at] = blocks.row_at(at);
    std::ranges::sort(rows);
    EXPECT_EQ(rows, counting(0, column->rows()));
  }
}

TEST_P(AnyColumn, StreamsEachRowOnceInEveryOrder) {
  using Order = decltype(LoaderOptions::shuffle);
  for (const Order order :
       {Order(Shuffle::Off), Order(Shuffle::Exact), Order(BlockShuffle{4, 24})}) {
    for (const bool cache : {true, false}) {
      Loader loader(dataset, {.batch_size = 6, .shuffle = order, .cache = cache, .threads = 3});
      Numbers seen;
      for (const Batch& batch : loader.epoch()) {
        expect_right(batch);
        std::ranges::copy(batch.rows.values<int64_t>(), std::back_inserter(seen));
      }
      std::ranges::sort(seen);
      EXPECT_EQ(seen, counting(0, dataset.size()));
    }
  }
}

TEST_P(AnyColumn, ComesBackFromADiskCache) {
  const TemporaryFolder folder;
  const auto source = std::make_shared<KnownColumn>("x", column);
  const Dataset cached(Table::of(
      {{"x", cache::cached_column(std::make_shared<cache::CacheFolder>(folder.path(), std::nullopt),
                                  source, codec::Unselected::Drop)}}));
  Random random(2);
  Numbers rows(60);
  for (int64_t& row : rows) row = random.below(dataset.size());
  expect_right(cached.read(rows));
  expect_right(cached.read(counting(0, dataset.size())));
  source->rows_read = 0;
  expect_right(cached.read(rows));
  EXPECT_EQ(source->rows_read == 0, !is_matrix(column->field()));
}

TEST(ColumnSubjects, AreOfTheClassesThatTheyAreNamedFor) {
  for (const Subject& subject : column_subjects()) {
    const ColumnPtr column = subject.make();
    const Column& object = *column;
    const size_t suffix = subject.name.find("Column");
    EXPECT_THAT(typeid(object).name(), testing::HasSubstr(subject.name.substr(0, suffix)));
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, AnyColumn, testing::ValuesIn(subjects()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace batchmill::conformance
