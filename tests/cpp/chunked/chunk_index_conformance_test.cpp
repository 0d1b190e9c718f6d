// What every ChunkIndex has to do. A new one joins by adding a Subject.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "containers/hdf5/object.h"
#include "core/dtype.h"
#include "core/random.h"
#include "memory_container.h"
#include "sample_file.h"
#include "zarr_store.h"

namespace batchmill {
namespace {

constexpr int64_t kRows = 43;
constexpr int64_t kWidth = 5;

// An int32 array of kRows by kWidth that counts up. Rows from `written_rows` on read as -1.
struct Subject {
  std::string name;
  std::function<ArrayPtr()> make;
  int64_t written_rows = kRows;
};

Subject in_hdf5(std::string name, const Shape& chunk, int64_t written_rows = kRows) {
  const auto make = [=] {
    const SourcePtr file = counting_file({kRows, kWidth}, chunk, {.written_rows = written_rows});
    return hdf5::open_root(file, false)["x"].array();
  };
  return {std::move(name), make, written_rows};
}

Subject in_memory(std::string name, Chunking chunking, int64_t written_rows = kRows) {
  chunking.is_missing = [=](const Shape& origin) { return origin[0] >= written_rows; };
  const auto make = [=] { return chunked_array(counting_array({kRows, kWidth}), chunking); };
  return {std::move(name), make, written_rows};
}

Subject in_zarr(std::string name, const Shape& chunk, const Shape& shard, int64_t written_rows) {
  const auto make = [=] { return counting_zarr({kRows, kWidth}, chunk, shard, written_rows); };
  return {std::move(name), make, written_rows};
}

// Its chunks end exactly at the last column, and only the last of them is partial.
ArrayPtr raw_edges() {
  const SourcePtr file = counting_file({kRows, kWidth}, {8, kWidth}, {.raw_edges = true});
  return hdf5::open_root(file, false)["x"].array();
}

ArrayPtr flat_file() {
  constexpr int64_t kHeader = 3;
  const Array values = counting_array({kRows, kWidth});
  const Array file = Array::empty(DType::UInt8, {kHeader + 4 * values.size()});
  std::memcpy(file.data.get() + kHeader, values.data.get(), 4 * values.size());
  const auto array = std::make_shared<StoredArray>();
  array->source = memory_source(file.data, file.size());
  array->shape = values.shape;
  array->type = {.kind = Type::Class::Number, .size = 4, .dtype = DType::Int32};
  array->store_flat(array->source, kHeader);
  array->cut_into_slabs(4 * kWidth * 8);
  return array;
}

class AnyChunkIndex : public testing::TestWithParam<Subject> {
 protected:
  static int64_t expected(int64_t row, int64_t column) {
    return row < GetParam().written_rows ? row * kWidth + column : -1;
  }

  // Each of them twice, in no order.
  std::vector<Shape> origins() const {
    std::vector<Shape> all;
    const int64_t across = ceil_div(kWidth, array->chunk[1]);
    const int64_t count = ceil_div(kRows, array->chunk[0]) * across;
    std::vector<int64_t> numbers(2 * count);
    for (int64_t i = 0; i < 2 * count; ++i) numbers[i] = i % count;
    Random(1).shuffle(numbers);
    all.reserve(numbers.size());
    for (const int64_t i : numbers) {
      all.push_back({i / across * array->chunk[0], i % across * array->chunk[1]});
    }
    return all;
  }

  void expect_chunk(const Shape& origin, const ChunkPlace& place) const {
    ASSERT_EQ(place.source != nullptr, origin[0] < GetParam().written_rows);
    if (!place.source) return;
    ASSERT_LE(place.range.end(), place.source->size());
    std::vector<std::byte> bytes(place.range.size);
    place.source->read(place.range.address, bytes);
    if (Scratch scratch; !array->filters.empty()) {
      const codec::Input plain = codec::decode_chunk(array->filters, place.skipped_filters, bytes,
                                                     4 * product(array->chunk), scratch);
      bytes = std::vector(plain.begin(), plain.end());
    }
    if (array->type.swapped) swap_bytes(bytes.data(), DType::Int32, std::ssize(bytes) / 4);
    for (int64_t i = 0; i < product(array->chunk); ++i) {
      const int64_t row = origin[0] + i / array->chunk[1];
      const int64_t column = origin[1] + i % array->chunk[1];
      if (row >= kRows || column >= kWidth) continue;
      ASSERT_LT(4 * i, std::ssize(bytes));
      ASSERT_EQ(load<std::int32_t>(bytes.data(), i), expected(row, column));
    }
  }

  const ArrayPtr array = GetParam().make();
};

TEST_P(AnyChunkIndex, LeadsToEachChunksBytesInAnyOrder) {
  const std::vector<Shape> asked = origins();
  const std::vector<ChunkPlace> places = array->index->locate(asked);
  ASSERT_EQ(places.size(), asked.size());
  for (size_t i = 0; i < asked.size(); ++i) expect_chunk(asked[i], places[i]);
  EXPECT_TRUE(array->index->locate({}).empty());
}

TEST_P(AnyChunkIndex, AnswersManyThreadsAtOnce) {
  ReadJob job(heap());
  for (const Shape& origin : origins()) {
    job.add(
        [this, origin](Scratch&) { expect_chunk(origin, array->index->locate({&origin, 1})[0]); });
  }
  job.run(4);
}

TEST_P(AnyChunkIndex, IsAllThatAColumnNeeds) {
  const ColumnPtr column = column_of(array);
  const std::vector<batchmill::Run> runs{
      {30, 13, 0}, {3, 1, 13}, {0, kRows, 14}, {9, 2, 14 + kRows}};
  for (const int64_t read_bytes : {int64_t{1}, int64_t{100}, kMiB}) {
    ReadJob job(heap(), read_bytes);
    const Rows rows = request_rows(*column, runs, job);
    job.run(2);
    for (const auto& run : runs) {
      for (int64_t i = 0; i < run.count * kWidth; ++i) {
        ASSERT_EQ(load<std::int32_t>(rows.at(run.slot), i),
                  expected(run.row + i / kWidth, i % kWidth));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Conformance, AnyChunkIndex,
    testing::Values(in_hdf5("Hdf5Tiles", {8, 2}), in_hdf5("Hdf5Rows", {1, kWidth}, 21),
                    in_hdf5("Hdf5HalfWritten", {8, 2}, 24), in_hdf5("Hdf5Contiguous", {}),
                    in_hdf5("Hdf5NeverWritten", {}, 0), Subject{"Hdf5RawEdges", raw_edges},
                    Subject{"FlatFile", flat_file}, in_memory("PlainKeys", {.chunk = {8, kWidth}}),
                    in_memory("FilteredKeys", {.chunk = {8, 2}, .filtered = true}, 16),
                    in_memory("FilteredRows", {.chunk = {8, kWidth}, .filtered = true}),
                    in_memory("PlainShards", {.chunk = {4, 3}, .per_source = 5}, 36),
                    in_memory("FilteredShards", {{4, 3}, 5, true, true}),
                    in_zarr("ZarrKeys", {8, 2}, {}, 24),
                    in_zarr("ZarrShards", {4, 2}, {12, 4}, 28)),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace batchmill
