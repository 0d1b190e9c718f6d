#include "batchmill/cells.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "batchmill/loader.h"
#include "batchmill/split.h"
#include "dataset/adapted_columns.h"
#include "dataset/memory_columns.h"
#include "dataset/table.h"
#include "dataset/transposed_column.h"
#include "formats/cells/names.h"
#include "test_support.h"

namespace batchmill {
namespace {

using testing::ElementsAre;
using testing::FloatEq;
using testing::IsNan;

template <class T>
ColumnPtr flat(const std::vector<T>& values) {
  return memory_column(Array::copy_of(values), "test");
}

Dataset only_x(ColumnPtr column) { return Dataset(Table::of({{"X", std::move(column)}})); }

Dataset one_cell(const Value& row, std::vector<std::string> genes) {
  return only_x(
      cells::with_names(memory_column(row, "test"), cells::shared_names(std::move(genes))));
}

// A dense cell (a=1, b=0, c=3) and a sparse one (c=2, d=4, a=6, and a again with 8).
Dataset two_cells(CellOptions options) {
  const Array dense = Array::copy_of<std::uint8_t>({1, 0, 3}).reshaped({1, 3});
  const Csr sparse{Array::copy_of<float>({8, 2, 4, 6}), Array::copy_of<int>({3, 0, 1, 2}),
                   Array::copy_of<int>({0, 4}), 4};
  options.duplicate_genes = DuplicateGenes::Sum;
  return join_cells({one_cell(dense, {"a", "b", "c"}), one_cell(sparse, {"c", "d", "a", "a"})},
                    {"first", "second"}, options);
}

TEST(Cells, AnOuterJoinMatchesGenesByNameAndMarksThoseNotMeasured) {
  const Dataset joined =
      two_cells({.genes = GeneJoin::Outer, .gene_mask = true, .source_field = "file"});
  const Batch batch = joined.read(Shape{1, 0});
  EXPECT_THAT(*joined.schema()["X"].columns, ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(values_of<float>(batch, "X"), ElementsAre(14, 0, 2, 4, 1, 0, 3, 0));
  EXPECT_EQ(values_of<bool>(batch, "X_measured"),
            (std::vector{true, false, true, true, true, true, true, false}));
  EXPECT_THAT(values_of<int64_t>(batch, "file"), ElementsAre(1, 0));
  EXPECT_THROW(two_cells({}), ValueError);
}

TEST(Cells, TotalsAreOverTheSelectedGenesOrAllOfThem) {
  for (const auto& [over, total] : {std::pair(TotalOver::Selected, 16.F), {TotalOver::All, 20.F}}) {
    LoaderOptions options;
    options.batch_size = 2;
    options.transforms = {normalize_total("X", 8, over), log_one_plus("X")};
    Loader loader(two_cells({.genes = GeneJoin::Inner}), options);
    EXPECT_THAT(
        values_of<float>(loader.epoch().next().value(), "X"),
        ElementsAre(FloatEq(std::log(3.F)), FloatEq(std::log(7.F)),
                    FloatEq(std::log1p(8 * 14 / total)), FloatEq(std::log1p(8 * 2 / total))));
  }
}

TEST(Cells, EqualGeneListsShareTheirMemory) {
  const Names names = cells::shared_names({"a", "b"});
  EXPECT_EQ(cells::shared_names({"a", "b"}), names);
  EXPECT_NE(cells::shared_names({"b", "a"}), names);
}

TEST(Cells, CscRowsAreRightAcrossStripesAndPieces) {
  constexpr int kRows = 700;
  constexpr int kColumns = 600;
  const auto value_at = [](int64_t row, int64_t column) {
    return (row + column) % 4 == 0 ? 0 : row * kColumns + column;
  };
  std::vector<int64_t> data;
  std::vector<int> indices;
  std::vector<int64_t> offsets{0};
  for (int column = 0; column < kColumns; ++column) {
    for (int row = kRows - 1; row >= 0; --row) {
      if (value_at(row, column) == 0) continue;
      data.push_back(value_at(row, column));
      indices.push_back(row);
    }
    offsets.push_back(std::ssize(data));
  }
  const Dataset dataset =
      only_x(transposed_column("test", flat(data), flat(indices),
                               Offsets::from_column(flat(offsets), std::ssize(data)), kRows));
  const Shape rows{699, 0, 64, 63, 64};
  std::vector<int64_t> expected;
  for (const int64_t row : rows) {
    for (int column = 0; column < kColumns; ++column) expected.push_back(value_at(row, column));
  }
  EXPECT_EQ(values_of<int64_t>(dataset.read(rows), "X"), expected);
}

TEST(Cells, MaskedIntegersReadAsNaN) {
  const Dataset dataset = only_x(nullable_column(flat<int>({5, 6}), flat<bool>({true, false})));
  EXPECT_THAT(values_of<double>(dataset.read(Shape{0, 1}), "X"), ElementsAre(IsNan(), 6));
}

TEST(Cells, ASplitKeepsGroupsWhole) {
  std::vector<int> donors(100);
  for (int row = 0; row < 100; ++row) donors[row] = row % 10;
  const auto parts = split_rows(only_x(flat(donors)), {0.7, 0.3}, {.by = "X"});
  ASSERT_THAT(parts, ElementsAre(testing::SizeIs(70), testing::SizeIs(30)));
  for (const int64_t row : parts[1]) EXPECT_THAT(parts[1], testing::Contains((row + 10) % 100));
}

}  // namespace
}  // namespace batchmill
