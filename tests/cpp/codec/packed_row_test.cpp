#include "codec/packed_row.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <functional>
#include <limits>

#include "core/random.h"
#include "core/rows.h"

namespace batchmill::codec {
namespace {

using std::uint16_t;
using std::uint32_t;

template <class T, class Index>
struct Row {
  DType dtype;
  std::vector<T> values;
  std::vector<Index> indices;

  std::vector<std::byte> packed(Unselected unselected = Unselected::Keep) const {
    const DType index_dtype = sizeof(Index) == 2 ? DType::UInt16 : DType::UInt32;
    std::vector<std::byte> bytes(packed_bound(std::ssize(values), dtype, index_dtype));
    const SparseRow row{std::ssize(values), std::as_bytes(std::span(values)).data(), dtype,
                        std::as_bytes(std::span(indices)).data(), index_dtype};
    const int64_t size = RowPacker().pack(row, unselected, bytes.data());
    EXPECT_LE(size, std::ssize(bytes));
    return {bytes.begin(), bytes.begin() + size};
  }

  Row<T, uint32_t> round_trip(Unselected unselected = Unselected::Keep) const {
    const std::vector<std::byte> bytes = packed(unselected);
    require_packed_row(bytes, dtype);
    const int64_t count = packed_count(bytes.data());
    Row<T, uint32_t> back{dtype, std::vector<T>(count), std::vector<uint32_t>(count)};
    unpack_row(bytes.data(), dtype, reinterpret_cast<std::byte*>(back.values.data()),
               back.indices.data());
    return back;
  }

  void expect_lossless() const {
    const Row<T, uint32_t> back = round_trip();
    ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(back.values)),
                                   std::as_bytes(std::span(values))));
    ASSERT_TRUE(std::ranges::equal(back.indices, indices, [](uint32_t found, Index given) {
      return found == (given == kIgnored<Index> ? kIgnored<uint32_t> : given);
    }));
  }
};

Row<float, uint16_t> cell(const std::function<float(int)>& value) {
  Row<float, uint16_t> row{DType::Float32};
  for (int i = 0; i < 1000; ++i) {
    row.values.push_back(value(i));
    row.indices.push_back(static_cast<uint16_t>(i * 17 + i % 5 + (i > 500 ? 3000 : 0)));
  }
  return row;
}

// Each row mixes ordinary entries with a share of odd ones, from none to all.
template <class T, class Index>
void expect_random_rows_are_lossless(DType dtype) {
  Random random(sizeof(T) + sizeof(Index));
  for (int trial = 0; trial < 150; ++trial) {
    Row<T, Index> row{dtype};
    const int64_t count = trial < 20 ? trial : random.below(700);
    const int64_t distinct = int64_t{1} << random.below(11);
    const double odd_values = std::pow(random.unit(), 4) * 1.2;
    const double odd_indices = std::pow(random.unit(), 4) * 1.2;
    Index index = 0;
    for (int64_t i = 0; i < count; ++i) {
      T value(random.below(distinct));
      if (random.unit() < odd_values) {
        const std::array bits{mix(random.below(distinct)), random.next()};
        std::memcpy(static_cast<void*>(&value), bits.data(), sizeof value);
      }
      index += random.unit() < odd_indices ? random.next() : random.below(258);
      row.values.push_back(value);
      row.indices.push_back(random.unit() < odd_indices / 4 ? kIgnored<Index> : index);
    }
    row.expect_lossless();
  }
}

TEST(PackedRow, RandomRowsOfEveryWidthComeBackBitForBit) {
  expect_random_rows_are_lossless<float, uint16_t>(DType::Float32);
  expect_random_rows_are_lossless<float, uint32_t>(DType::Float32);
  expect_random_rows_are_lossless<double, uint16_t>(DType::Float64);
  expect_random_rows_are_lossless<std::int8_t, uint16_t>(DType::Int8);
  expect_random_rows_are_lossless<std::int16_t, uint32_t>(DType::Int16);
  expect_random_rows_are_lossless<std::int32_t, uint16_t>(DType::Int32);
  expect_random_rows_are_lossless<int64_t, uint32_t>(DType::Int64);
  expect_random_rows_are_lossless<std::complex<float>, uint16_t>(DType::Complex64);
  expect_random_rows_are_lossless<std::complex<double>, uint16_t>(DType::Complex128);
}

TEST(PackedRow, OddFloatsAmongCountsComeBackBitForBit) {
  const std::array odd{-0.0F,
                       0.0F,
                       0.5F,
                       254.0F,
                       255.0F,
                       256.0F,
                       -1.0F,
                       std::numeric_limits<float>::infinity(),
                       std::bit_cast<float>(0x7fc12345),
                       std::bit_cast<float>(0xff800001),
                       std::bit_cast<float>(1)};
  cell([&](int i) { return i % 50 == 0 ? odd[i / 50 % odd.size()] : 1.0F; }).expect_lossless();
}

TEST(PackedRow, MoreExceptionsThanTheHeaderCountsStayPlain) {
  Row<double, uint32_t> row{DType::Float64};
  for (uint32_t i = 0; i < 600'000; ++i) {
    row.values.push_back(i % 9 == 0 ? 1000.0 + i : 1.0);
    row.indices.push_back(i + i / 9 * 300);
  }
  row.expect_lossless();
}

TEST(PackedRow, CountsAndNormalisedCountsTakeAboutTwoBytesAValue) {
  EXPECT_LT(cell([](int i) { return i % 200 == 0 ? 900 : i % 7; }).packed().size(), 2050);
  EXPECT_LT(cell([](int i) { return std::log1p(i % 20 / 3.3F); }).packed().size(), 2110);
  EXPECT_LT(cell([](int i) { return i / 3.3F; }).packed().size(), 5020);
}

TEST(PackedRow, UnselectedGenesAreDroppedOrSummed) {
  constexpr uint16_t kOut = kIgnored<uint16_t>;
  constexpr uint32_t kWideOut = kIgnored<uint32_t>;
  Row<float, uint16_t> row{DType::Float32, {1, 20, 3, 400, 5}, {kOut, 9, kOut, kOut, 2}};
  EXPECT_EQ(row.round_trip(Unselected::Drop).values, (std::vector<float>{20, 5}));
  EXPECT_EQ(row.round_trip(Unselected::Drop).indices, (std::vector<uint32_t>{9, 2}));
  EXPECT_EQ(row.round_trip(Unselected::Sum).values, (std::vector<float>{20, 5, 404}));
  EXPECT_EQ(row.round_trip(Unselected::Sum).indices, (std::vector<uint32_t>{9, 2, kWideOut}));
  for (const float inexact : {0.1F, -3.0F, 0x1p24F}) {
    row.values[1] = inexact;
    EXPECT_EQ(row.round_trip(Unselected::Sum).values, row.values);
  }
  const Row<std::uint8_t, uint16_t> narrow{DType::UInt8, {200, 1, 100}, {kOut, 0, kOut}};
  EXPECT_EQ(narrow.round_trip(Unselected::Sum).values, narrow.values);
}

TEST(PackedRow, BytesOfAnotherLengthAreRefused) {
  std::vector<std::byte> bytes = cell([](int i) { return i % 3; }).packed();
  for (const size_t size : {size_t{0}, size_t{11}, bytes.size() - 1}) {
    EXPECT_THROW(require_packed_row(std::span(bytes).first(size), DType::Float32), Damage);
  }
  bytes.emplace_back();
  EXPECT_THROW(require_packed_row(bytes, DType::Float32), Damage);
}

}  // namespace
}  // namespace batchmill::codec
