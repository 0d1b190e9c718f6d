#include <gmock/gmock.h>

#include <numeric>

#include "containers/hdf5/object.h"
#include "memory_container.h"
#include "sample_file.h"

namespace batchmill {
namespace {

using testing::ElementsAre;
using testing::Pair;
using testing::SizeIs;

// The address and size of each.
using Ranges = std::vector<std::pair<int64_t, int64_t>>;

struct Watched final : ByteSource {
  explicit Watched(SourcePtr source) : inner(std::move(source)) {}

  std::string name() const override { return inner->name(); }
  int64_t size() const override { return inner->size(); }
  void read(int64_t offset, std::span<std::byte> out) const override {
    reads.emplace_back(offset, std::ssize(out));
    inner->read(offset, out);
  }
  void will_read(std::span<const ByteRange> ranges) const override {
    for (const ByteRange& range : ranges) hints.emplace_back(range.address, range.size);
  }

  SourcePtr inner;
  mutable Ranges reads;
  mutable Ranges hints;
};

class ChunkReads : public testing::Test {
 protected:
  // All of the array, as bytes.
  std::vector<std::uint8_t> read(const Shape& shape, Chunking chunking, int64_t read_bytes = kMiB) {
    sources.clear();
    chunking.wrap = [&](SourcePtr source) {
      return sources.emplace_back(std::make_shared<Watched>(std::move(source)));
    };
    const ColumnPtr column =
        column_of(chunked_array(counting_array(shape, DType::UInt8), chunking));
    ReadJob job(heap(), read_bytes);
    const batchmill::Run all{0, shape[0], 0};
    const Rows rows = request_rows(*column, {&all, 1}, job);
    job.run(1);
    const auto* first = reinterpret_cast<const std::uint8_t*>(rows.values.get());
    return {first, first + product(shape)};
  }

  static std::vector<std::uint8_t> counting(size_t count) {
    std::vector<std::uint8_t> bytes(count);
    std::iota(bytes.begin(), bytes.end(), 0);
    return bytes;
  }

  std::vector<std::shared_ptr<Watched>> sources;
};

TEST_F(ChunkReads, ColourPlanesAreAnnouncedAndFetchedTogether) {
  EXPECT_EQ(read({4, 6, 3}, {{2, 3, 1}, 100, true}), counting(72));
  ASSERT_THAT(sources, SizeIs(1));
  EXPECT_THAT(sources[0]->hints, ElementsAre(Pair(0, 72)));
  EXPECT_THAT(sources[0]->reads, ElementsAre(Pair(0, 72)));
}

TEST_F(ChunkReads, ColourPlanesMakeTheRightPixelsWhereverTheyLie) {
  for (const int64_t per_source : {1, 2, 100}) {
    for (const bool backwards : {false, true}) {
      for (const int64_t read_bytes : {int64_t{1}, int64_t{13}, kMiB}) {
        EXPECT_EQ(read({5, 7, 3}, {{2, 3, 1}, per_source, true, backwards}, read_bytes),
                  counting(105));
      }
    }
  }
}

TEST_F(ChunkReads, AMissingColourPlaneAloneIsFilled) {
  std::vector<std::uint8_t> expected = counting(72);
  for (size_t i = 1; i < expected.size(); i += 3) expected[i] = 0xFF;
  const auto is_green = [](const Shape& origin) { return origin[2] == 1; };
  EXPECT_EQ(read({4, 6, 3}, {{2, 3, 1}, 100, true, false, is_green}), expected);
}

TEST_F(ChunkReads, EachShardGetsOneHintAndOneReadOfItsOwn) {
  EXPECT_EQ(read({24, 4}, {{2, 4}, 3, true, true}), counting(96));
  ASSERT_THAT(sources, SizeIs(4));
  for (const auto& source : sources) {
    EXPECT_THAT(source->hints, ElementsAre(Pair(0, 24)));
    EXPECT_THAT(source->reads, ElementsAre(Pair(0, 24)));
  }
}

TEST(TileCopies, SwapTheBytesOfALongRunAllTheWay) {
  std::vector<int64_t> expected(5000);
  std::iota(expected.begin(), expected.end(), 0);
  const Node root = hdf5::open_root(counting_file({5000}, {3000}), false);
  EXPECT_EQ(read_integers(*column_of(root["x"])), expected);
}

}  // namespace
}  // namespace batchmill
