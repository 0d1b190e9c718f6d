// What every transform and every form of batch promises. A new transform joins `all_cases`.

#include <gmock/gmock.h>
#include <jpeglib.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

#include "batchmill/batchmill.h"
#include "collate/collator.h"
#include "core/dtype.h"
#include "core/mapped.h"
#include "dataset/table.h"
#include "formats/cells/names.h"

namespace batchmill {
namespace {

constexpr int64_t kRows = 24;
constexpr int64_t kGenes = 50;

// Cuts every loop at random, and deals the ranges in any order to parts that run one by one.
class Shredder final : public Executor {
 public:
  explicit Shredder(uint64_t seed) : Executor(1), random_(seed) {}

  void share(int64_t count, int64_t /*grain*/, const Work& work) override {
    std::vector<Range> left;
    for (int64_t at = 0; at < count; at = left.back().end) {
      left.push_back({at, std::min(count, at + 1 + random_.below(5))});
    }
    random_.shuffle(left);
    while (!left.empty()) {
      ++parts;
      work([&] {
        if (left.empty() || random_.below(4) == 0) return Range{};
        const Range range = left.back();
        left.pop_back();
        return range;
      });
    }
  }

  int parts = 0;

 private:
  Random random_;
};

// Shows up bytes that nobody wrote.
class DirtyMemory final : public Allocator {
 public:
  explicit DirtyMemory(int dirt) : dirt_(static_cast<std::byte>(dirt)) {}

  Buffer allocate(int64_t bytes) override {
    Buffer buffer = heap().allocate(bytes);
    std::fill_n(buffer.get(), bytes, dirt_);
    return buffer;
  }

 private:
  std::byte dirt_;
};

// A transform that adds one given link.
class Adds final : public Transform {
 public:
  Adds(const std::string& field, Link link) : Transform(field), link_(std::move(link)) {
    link_.result.name = field;
  }
  std::string describe() const override { return "Adds"; }
  void attach(FieldPipeline& pipeline) const override { pipeline.add(link_); }

 private:
  Link link_;
};

// Turns a sparse row into a ragged one: -1, and then its columns.
class ListColumns final : public Step {
 public:
  bool apply(const Row& row, std::byte* out) const override {
    auto* const ids = reinterpret_cast<std::int32_t*>(out);
    ids[0] = -1;
    std::visit([&](auto* columns) { std::copy_n(columns, row.length, ids + 1); }, row.indices);
    return true;
  }
  int64_t length(const Row& row) const override { return row.length + 1; }
};

TransformPtr list_columns() {
  Link link{.step = std::make_shared<ListColumns>(), .fusion = Fusion::WholeRow};
  link.result.kind = Kind::Ragged;
  link.result.dtype = DType::Int32;
  link.result.shape = {kRaggedAxis};
  return std::make_shared<Adds>("x", link);
}

Array numbers(DType dtype, const Shape& shape) {
  Random random(1);
  std::vector<int64_t> values(product(shape));
  for (int64_t& value : values) value = random.below(200);
  Array array = Array::empty(dtype, shape);
  convert(reinterpret_cast<std::byte*>(values.data()), DType::Int64, array.data.get(), dtype,
          array.size());
  return array;
}

// Rows of 0, 1, 2 and so on elements.
Array rising_offsets() {
  std::vector<int64_t> offsets{0};
  for (int64_t row = 0; row < kRows; ++row) offsets.push_back(offsets.back() + row);
  return Array::copy_of(offsets);
}

constexpr int64_t kElements = kRows * (kRows - 1) / 2;

// Every third row has columns that repeat, out of order.
Csr counts() {
  Random random(2);
  std::vector<int64_t> columns;
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t i = 0; i < row; ++i) columns.push_back(row % 3 == 0 ? random.below(9) : 2 * i);
  }
  return {numbers(DType::Int16, {kElements}), Array::copy_of(columns), rising_offsets(), kGenes};
}

// No two are of one size.
Ragged jpegs() {
  std::vector<std::uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  for (int64_t row = 0; row < kRows; ++row) {
    const Array pixels = numbers(DType::UInt8, {20 + row, 60 - row, 3});
    jpeg_error_mgr errors{};
    jpeg_compress_struct info{.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&info);
    std::vector<std::uint8_t> room(64 * kKiB);
    std::uint8_t* start = room.data();
    size_t size = room.size();
    jpeg_mem_dest(&info, &start, &size);
    info.image_height = pixels.shape[0];
    info.image_width = pixels.shape[1];
    info.input_components = 3;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_start_compress(&info, TRUE);
    while (info.next_scanline < info.image_height) {
      JSAMPROW line = &pixels.values<std::uint8_t>()[info.next_scanline * info.image_width * 3];
      jpeg_write_scanlines(&info, &line, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    bytes.insert(bytes.end(), start, start + size);
    offsets.push_back(std::ssize(bytes));
  }
  return {Array::copy_of(bytes), Array::copy_of(offsets)};
}

struct Case {
  std::string name;
  Value input;
  CollateOptions options;
  std::string output = "x";
};

GeneIds gene_ids() {
  GeneIds ids;
  for (int64_t gene = 0; gene < kGenes; ++gene) ids[fmt::format("g{:02}", gene)] = gene;
  return ids;
}

// A sparse input gets the names of those genes.
Table table_of(const Value& input) {
  ColumnPtr column = from_arrays({{"x", input}}).table().column("x");
  if (std::holds_alternative<Csr>(input)) {
    const auto names = mapped(gene_ids(), [](const auto& gene) { return gene.first; });
    column = cells::with_names(column, std::make_shared<const std::vector<std::string>>(names));
  }
  return Table::of({{"x", column}});
}

std::vector<Case> all_cases() {
  const Array images = numbers(DType::UInt8, {kRows, 9, 11, 3});
  const Ragged clips{numbers(DType::UInt8, {kElements, 20, 24, 3}), rising_offsets()};
  const Ragged lists{numbers(DType::Int32, {kElements}), rising_offsets()};
  const TransformPtr crop = random_crop("x", {8, 8}, {.padding = {2, 2}});
  const TransformPtr flip = random_flip("x");
  const TransformPtr scale = normalize("x", {1, 2, 3}, {4});
  const TransformPtr half = cast("x", DType::Float16);
  const TransformPtr total = normalize_total("x", 100);
  const TransformPtr log = log_one_plus("x");
  const TransformPtr bin = bin_genes("x", gene_ids(), {.bins = 5, .max_length = 9, .first = 99});
  return {
      {"Dense", images},
      {"Scalars", numbers(DType::Int64, {kRows})},
      {"Ragged", clips},
      {"Densified", counts()},
      {"Csr", counts(), {.sparse = SparseOutput::Csr}},
      {"Cast", images, {{half}}},
      {"CastOfCsr", counts(), {{half}, SparseOutput::Csr}},
      {"RandomCrop", images, {{crop}}},
      {"CenterCrop", images, {{center_crop("x", {12, 5})}}},
      {"Resize", clips, {{resize("x", {7, 30}, {Interpolation::Bicubic})}}},
      {"ResizeOfFloats", images, {{half, resize_shorter_side("x", 4)}}},
      {"RandomResizedCrop", images, {{random_resized_crop("x", {6, 6}), flip}}},
      {"DecodeImage", jpegs(), {{decode_image("x"), crop, flip, scale}}},
      {"DecodeAndResize", jpegs(), {{decode_image("x"), flip, random_resized_crop("x", {6, 6})}}},
      {"Patch", images, {{patch("x", {4, 5})}}},
      {"PatchOfFrames", clips, {{patch("x", {4, 5})}}},
      {"RandomFlip", images, {{flip}}},
      {"Normalize", images, {{scale}}},
      {"ChannelsFirst", images, {{channels_first("x")}}},
      {"ChannelsLast", numbers(DType::Float32, {kRows, 3, 9, 11}), {{channels_last("x")}}},
      {"FusedImages", images, {{crop, flip, channels_first("x"), scale, half, flip}}},
      {"FusedClips", clips, {{crop, flip, scale, half}}},
      {"NormalizeOfSparse", counts(), {{total, normalize("x", {1}, {2}, {.clip = 3}), half}}},
      {"RankGenes",
       counts(),
       {{total, rank_genes("x", gene_ids(), {.max_length = 9, .last = 0})}},
       "input_ids"},
      {"BinGenesIds", counts(), {{bin}}, "input_ids"},
      {"BinGenesValues", counts(), {{bin, log_one_plus("values")}}, "values"},
      {"NormalizeTotal", counts(), {{total}}},
      {"Log1p", counts(), {{log}, SparseOutput::Csr}},
      {"FusedCounts", counts(), {{total, log}, SparseOutput::Csr}},
      {"SeveralPasses", lists, {{half, total, total, log, log, normalize("x", {1}, {2})}}},
      {"Pad", lists, {.transforms = {pad("x", {}), half}, .pad = true}},
      {"AnotherKindAndLength", counts(), {{list_columns(), half}}},
  };
}

std::string bytes_in(const Array& array) {
  return {reinterpret_cast<const char*>(array.data.get()),
          static_cast<size_t>(array.size() * item_size(array.dtype))};
}

std::vector<std::string> collated(const Case& one, Executor& executor, int dirt) {
  const Collator collator(table_of(one.input), one.options);
  const Rows rows = read_range(*collator.columns()[0], 0, kRows);
  PlannedBatch planned{std::vector<int64_t>(2 * kRows), 7};
  Random random(3);
  for (int64_t& row : planned.rows) row = random.below(kRows);
  const Picked picked{&rows, planned.rows};
  DirtyMemory memory(dirt);
  const Value value = collator.collate(planned, {&picked, 1}, memory, executor)[one.output];
  if (const auto* csr = std::get_if<Csr>(&value)) {
    return {bytes_in(csr->data), bytes_in(csr->indices), bytes_in(csr->indptr)};
  }
  if (const auto* ragged = std::get_if<Ragged>(&value)) {
    return {bytes_in(ragged->values), bytes_in(ragged->offsets)};
  }
  return {bytes_in(std::get<Array>(value))};
}

TEST(Steps, AnyCutIntoRangesInAnyOrderGivesTheSameBytes) {
  for (const Case& one : all_cases()) {
    Executor alone(1);
    const std::vector<std::string> whole = collated(one, alone, 0);
    for (int seed = 1; seed <= 5; ++seed) {
      Shredder shredder(seed);
      EXPECT_TRUE(collated(one, shredder, seed) == whole) << one.name << ", seed " << seed;
      EXPECT_GT(shredder.parts, 0) << one.name;
    }
  }
}

TEST(Steps, AStepMayChangeTheKindAndLengthOfRows) {
  Loader loader(from_arrays({{"x", counts()}}), {.batch_size = 3, .transforms = {list_columns()}});
  const Batch batch = loader.epoch().next().value();
  const auto ids = batch.array("x").values<std::int32_t>();
  EXPECT_THAT(std::vector(ids.begin(), ids.end()),
              testing::ElementsAre(-1, 0, 0, -1, 0, 0, -1, 0, 2));
}

// The order follows from these sizes, so saved states depend on them.
TEST(Steps, ABatchWeighsItsLargestTwoPassesAndItsSpareRows) {
  const auto bytes = [](const std::vector<TransformPtr>& transforms) {
    const Dataset dataset = from_arrays({{"x", numbers(DType::UInt8, {kRows, 100})}});
    return Collator(dataset.table(), {transforms}).bytes(10, std::vector<Extent>(1)) - 160;
  };
  const TransformPtr half = cast("x", DType::Float16);
  const TransformPtr wide = cast("x", DType::Float64);
  const TransformPtr total = normalize_total("x", 100);
  const TransformPtr log = log_one_plus("x");
  EXPECT_EQ(bytes({}), 1000);
  EXPECT_EQ(bytes({half, wide}), 2000 + 8000);
  EXPECT_EQ(bytes({total, log}), 4000);
  EXPECT_EQ(bytes({total, log, log}), 4000 + 4000);
  EXPECT_EQ(bytes({total, total, log}), 4000 + 4000);
  EXPECT_EQ(bytes({log, total}), 4000 + 4000);
  EXPECT_EQ(bytes({half, wide, normalize("x", {1}, {2}), half}), 2000 + 2 * 800);
}

// Holds each row back until `threads` threads have come.
class Meeting final : public Step {
 public:
  explicit Meeting(size_t threads) : threads_(threads) {}

  bool apply(const Row& /*row*/, std::byte* /*out*/) const override {
    std::unique_lock lock(mutex_);
    seen.insert(std::this_thread::get_id());
    came_.notify_all();
    came_.wait_until(lock, deadline_, [&] { return seen.size() >= threads_; });
    return false;
  }

  mutable std::set<std::thread::id> seen;

 private:
  size_t threads_;
  std::chrono::system_clock::time_point deadline_ =
      std::chrono::system_clock::now() + std::chrono::seconds(20);
  mutable std::mutex mutex_;
  mutable std::condition_variable came_;
};

size_t threads_in_one_batch(int64_t row_bytes, bool slow, size_t awaited) {
  const Array rows = numbers(DType::Int64, {kRows, row_bytes / 8});
  const Dataset dataset = from_arrays({{"x", rows}});
  const auto meeting = std::make_shared<Meeting>(awaited);
  const Link link{.step = meeting, .result = dataset.schema().fields()[0], .slow = slow};
  Loader loader(
      dataset,
      {.batch_size = kRows, .transforms = {std::make_shared<Adds>("x", link)}, .threads = 3});
  EXPECT_TRUE(bytes_in(loader.epoch().next().value().array("x")) == bytes_in(rows));
  return meeting->seen.size();
}

TEST(Steps, ALoadersThreadsShareASlowOrLargeBatchButNotACheapOne) {
  EXPECT_EQ(threads_in_one_batch(8, true, 3), 3);
  EXPECT_EQ(threads_in_one_batch(160 * kKiB, false, 3), 3);
  EXPECT_EQ(threads_in_one_batch(8, false, 1), 1);
}

}  // namespace
}  // namespace batchmill
