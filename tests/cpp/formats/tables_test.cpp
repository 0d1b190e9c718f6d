#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "arrow/abi.h"
#include "batchmill/arrow.h"
#include "batchmill/error.h"
#include "containers/hdf5/global_heap.h"
#include "core/random.h"

namespace batchmill {
namespace {

using arrow::Owned;
using testing::ElementsAre;

template <class T>
std::vector<T> values_of(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

Dataset numbered(int64_t rows) {
  std::vector<int64_t> numbers(rows);
  std::iota(numbers.begin(), numbers.end(), 0);
  return from_arrays({{"n", Array::copy_of(numbers)}});
}

// A collection of 80 bytes, with "abc" as object 2 and "12345678" as object 1.
std::string collection() {
  std::string bytes(80, '\0');
  bytes.replace(0, 5, "GCOL\1");
  bytes[8] = 80;
  bytes[16] = 2;
  bytes[24] = 3;
  bytes.replace(32, 3, "abc");
  bytes[40] = 1;
  bytes[48] = 8;
  bytes.replace(56, 8, "12345678");
  return bytes;
}

std::vector<std::string> objects_in(const std::string& bytes) {
  std::vector<hdf5::Bytes> objects;
  hdf5::parse_collection(std::as_bytes(std::span(bytes)), {}, objects);
  std::vector<std::string> texts;
  for (const hdf5::Bytes object : objects) {
    const auto* first = reinterpret_cast<const char*>(object.data());
    EXPECT_TRUE(object.empty() || first + object.size() <= bytes.data() + bytes.size());
    texts.emplace_back(first, first + object.size());
  }
  return texts;
}

TEST(GlobalHeap, ObjectsAreFoundByTheirIndex) {
  EXPECT_THAT(objects_in(collection()), ElementsAre("", "12345678", "abc"));
}

TEST(GlobalHeap, ChangedBytesGiveObjectsInsideTheCollectionOrDamage) {
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = collection();
    bytes[random.below(80)] = static_cast<char>(random.next());
    if (trial % 10 == 0) bytes.resize(random.below(80));
    try {
      objects_in(bytes);
    } catch (const Damage&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

TEST(Windows, RepeatTheEdgeOfEachPartAndMaskIt) {
  const Dataset windows = concat({numbered(2), numbered(3)}).windows({{"n", {-1, 1}}});
  const Batch batch = windows.read(std::vector<int64_t>{1, 2, 3});
  EXPECT_THAT(values_of<int64_t>(batch.array("n")), ElementsAre(0, 1, 0, 1, 0, 2));
  EXPECT_THAT(values_of<bool>(batch.array("n_mask")),
              ElementsAre(true, false, false, true, true, true));
}

TEST(Zip, NeedsEqualLengthsAndDistinctNames) {
  const Dataset other = numbered(2).rename({{"n", "m"}});
  EXPECT_THAT(zip({numbered(2), other}).schema().names(), ElementsAre("n", "m"));
  EXPECT_THROW(zip({numbered(3), other}), ValueError);
  EXPECT_THROW(zip({other, other}), ValueError);
}

TEST(Arrow, ADatasetSurvivesTheRoundTrip) {
  const Ragged ids{Array::copy_of(std::vector<std::int16_t>{1, 2, 3}),
                   Array::copy_of(std::vector<int64_t>{0, 2, 2, 3})};
  ArrowArrayStream stream{};
  to_arrow(from_arrays({{"g/ids", ids},
                        {"g/flag", Array::copy_of(std::vector<bool>{true, false, true})},
                        {"name", Strings::copy_of({"a", "", "ccc"})}}),
           &stream, {.batch_size = 2});
  const Batch batch = from_arrow(&stream).read(std::vector<int64_t>{2, 1, 0});
  EXPECT_EQ(stream.release, nullptr);
  EXPECT_THAT(values_of<std::int16_t>(batch.ragged("g/ids").values), ElementsAre(3, 1, 2));
  EXPECT_THAT(values_of<bool>(batch.array("g/flag")), ElementsAre(true, false, true));
  EXPECT_EQ(batch.strings("name")[0], "ccc");
}

TEST(Arrow, AChildThatIsMovedAwayOutlivesItsBatchAndStream) {
  Owned<ArrowArray> child;
  {
    Owned<ArrowArrayStream> stream;
    Owned<ArrowArray> batch;
    to_arrow(numbered(1000), &stream, {.batch_size = 10});
    ASSERT_EQ(stream.get_next(&stream, &batch), 0);
    std::swap<ArrowArray>(child, *batch.children[0]);
  }
  ASSERT_EQ(child.length, 10);
  EXPECT_EQ(static_cast<const int64_t*>(child.buffers[1])[9], 9);
}

TEST(Arrow, AFailedBatchIsNeverSkipped) {
  Owned<ArrowArrayStream> stream;
  to_arrow(from_arrays({{"name", Strings::copy_of({"\xff", "fine"})}}), &stream, {.batch_size = 1});
  for (int attempt = 0; attempt < 2; ++attempt) {
    Owned<ArrowArray> batch;
    ASSERT_NE(stream.get_next(&stream, &batch), 0);
    EXPECT_THAT(stream.get_last_error(&stream), testing::HasSubstr("name: row 0"));
  }
}

}  // namespace
}  // namespace batchmill
