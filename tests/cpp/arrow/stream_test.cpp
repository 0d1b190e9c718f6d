#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "arrow/abi.h"
#include "batchmill/arrow.h"
#include "test_support.h"

namespace batchmill {
namespace {

using arrow::Owned;
using testing::ElementsAre;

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
