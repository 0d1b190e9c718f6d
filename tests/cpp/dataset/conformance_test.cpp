// What every kind of column has to do. A new kind joins by adding a Subject.

#include <gmock/gmock.h>

#include <numeric>

#include "batchmill/batchmill.h"
#include "collate/gather.h"
#include "containers/hdf5/object.h"
#include "core/dtype.h"
#include "core/random.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"
#include "dataset/table.h"
#include "sample_file.h"

namespace batchmill {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kRows = 97;

struct Subject {
  std::string name;
  std::function<ColumnPtr()> make;
  /// The items of a row: dense, and bytes for a string.
  std::function<Numbers(int64_t row)> expected;
};

Numbers counting(int64_t first, int64_t count, int64_t step = 1) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

ColumnPtr stored(const Shape& shape, const Shape& chunk, Selection selection = {}) {
  const Node root = hdf5::open_root(counting_file(shape, chunk), false);
  return column_of(root["x"], std::move(selection));
}

ColumnPtr held(const Numbers& numbers) { return memory_column(Array::copy_of(numbers), "held"); }

// Row r has r % 4 elements.
int64_t start_of(int64_t row) { return row / 4 * 6 + (row % 4) * (row % 4 - 1) / 2; }

OffsetsPtr offsets() {
  Numbers starts = counting(0, kRows + 1);
  std::ranges::transform(starts, starts.begin(), start_of);
  return Offsets::from_column(held(starts), start_of(kRows));
}

ColumnPtr sparse() {
  const Shape elements{start_of(kRows)};
  return sparse_column("sparse", stored(elements, {7}), stored(elements, {10}), offsets(), 150);
}

std::vector<Subject> plain_subjects() {
  const auto six = [](int64_t row) { return counting(6 * row, 6); };
  const auto itself = [](int64_t row) { return Numbers{row}; };
  return {{"Memory", [] { return held(counting(0, kRows)); }, itself},
          {"Contiguous", [] { return stored({kRows, 6}, {}); }, six},
          {"Chunked", [] { return stored({kRows, 6}, {8, 6}); }, six},
          {"Tiled", [] { return stored({kRows, 2, 3}, {10, 1, 2}); }, six},
          {"Transposed", [] { return stored({3, kRows}, {2, 9}, {.row_axis = 1}); },
           [](int64_t row) { return counting(row, 3, kRows); }},
          {"InnerSlice", [] { return stored({kRows, 9}, {5, 2}, {.ranges = {{}, {1, 3, 3}}}); },
           [](int64_t row) { return counting(9 * row + 1, 3, 3); }},
          {"Categorical",
           [] {
             const Numbers labels = counting(100, kRows);
             return categorical_column(stored({kRows}, {16}), {labels.begin(), labels.end()});
           },
           itself},
          {"Ragged", [] { return ragged_column(stored({start_of(kRows)}, {7}), offsets()); },
           [](int64_t row) { return counting(start_of(row), row % 4); }},
          {"Sparse", sparse,
           [](int64_t row) {
             Numbers dense(150);
             for (const int64_t index : counting(start_of(row), row % 4)) dense[index] = index;
             return dense;
           }},
          {"String",
           [] {
             std::vector<std::string> texts(kRows);
             for (int row = 0; row < kRows; ++row)
               texts[row].assign(row % 5, static_cast<char>(row));
             return memory_column(Strings::copy_of(texts), "texts");
           },
           [](int64_t row) { return Numbers(row % 5, row); }}};
}

// Each kind by itself, and under views that are nested in each other.
std::vector<Subject> subjects() {
  std::vector<Subject> all = plain_subjects();
  for (const Subject& base : plain_subjects()) {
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
    return {(*strings)[i].begin(), (*strings)[i].end()};
  }
  if (const auto* ragged = std::get_if<Ragged>(&batch["x"])) {
    const auto at = ragged->offsets.values<int64_t>();
    return as_numbers(ragged->values, at[i], at[i + 1] - at[i]);
  }
  const int64_t width = batch.array("x").size() / batch.size();
  const bool padded = batch.lengths.contains("x");
  return as_numbers(batch.array("x"), i * width,
                    padded ? batch.lengths.at("x").values<int64_t>()[i] : width);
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

INSTANTIATE_TEST_SUITE_P(Conformance, AnyColumn, testing::ValuesIn(subjects()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace batchmill
