#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "batchmill/error.h"
#include "batchmill/open.h"
#include "formats/tables/group_table.h"
#include "memory_container.h"
#include "sample_file.h"
#include "test_support.h"

namespace batchmill {
namespace {

using testing::ElementsAre;

TEST(Episodes, AreFoundInAnyContainer) {
  const Contents contents{
      {{"x", counting_array({6})}, {"ends", Array::copy_of(std::vector<int64_t>{2, 6})}},
      {{"", {{"robot", Array::copy_of(std::vector<int64_t>{7})}}}}};
  const OpenOptions options{.episodes = EpisodeEdges{EpisodeEdges::Form::Ends, {"ends"}},
                            .episode_field = "episode",
                            .attribute_fields = {"robot"}};
  for (const Node& root : {memory_root(contents), hdf5_root(contents)}) {
    const Dataset steps = Dataset(open_group(root, root, options)).windows({{"x", {-1, 1}}});
    EXPECT_THAT(values_of<std::int32_t>(steps.read(Shape{1, 2}), "x"), ElementsAre(0, 1, 2, 3));
    EXPECT_THAT(values_of<int64_t>(steps.read(Shape{1, 2}), "episode"), ElementsAre(0, 1));
    EXPECT_THAT(values_of<int64_t>(steps.read(Shape{0, 5}), "robot"), ElementsAre(7, 7));
  }
}

TEST(RowAxis, MayBeTheLastOrNone) {
  const std::vector<Source> files{counting_file({2, 3}), counting_file({2, 3}, {1, 2})};
  EXPECT_THAT(values_of<std::int32_t>(open(files, {.row_axis = -1}).read(Shape{2, 3}), "x"),
              ElementsAre(2, 5, 0, 3));
  EXPECT_THAT(values_of<std::int32_t>(open(files, {.row_axis = std::nullopt}).read(Shape{1}), "x"),
              ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST(SelectedGroups, AreOnePatternOrOneList) {
  const OpenOptions both{.group = "a", .groups = std::vector<std::string>{"b"}};
  EXPECT_THROW(open({counting_file({2})}, both), ValueError);
}

}  // namespace
}  // namespace batchmill
