#include "batchmill/annotations.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "batchmill/error.h"
#include "batchmill/loader.h"
#include "batchmill/open.h"
#include "batchmill/schema_json.h"
#include "batchmill/split.h"
#include "sample_file.h"

namespace batchmill {
namespace {

using testing::ElementsAre;
using Integers = std::vector<std::int64_t>;

Dataset cells() {
  return from_arrays({{"obs_names", Strings::copy_of({"a", "b", "c"})},
                      {"obs/donor", Array::copy_of(Integers{7, 9, 7})}});
}

TEST(Annotations, AJoinedFieldIsInTheFrameOfAView) {
  const Dataset donors = from_arrays(
      {{"id", Array::copy_of(Integers{9, 7})}, {"age", Array::copy_of(Integers{30, 60})}});
  const Dataset view = join_fields(cells(), "obs/donor", donors, "id").take({2, 1});
  const Frame obs = obs_frame(view);
  EXPECT_THAT(obs.index, ElementsAre("c", "b"));
  const Batch rows = obs.columns.read(Integers{0, 1});
  EXPECT_THAT(rows.array("age").values<std::int64_t>(), ElementsAre(60, 30));
  EXPECT_THAT(source_rows(view), ElementsAre(2, 1));
}

TEST(Annotations, ARenamedSourceOpensLikeASavedSchema) {
  const Schema first({{.name = "y", .dtype = DType::Float64}});
  OpenOptions options{.like = schema_from_json(schema_to_json(first))};
  options.per_source[0].rename = {{"x", "y"}};
  const std::vector<Source> sources{counting_file({3}, {2})};
  const Batch rows = open(sources, options).read(Integers{2, 0});
  EXPECT_THAT(rows.array("y").values<double>(), ElementsAre(2, 0));
  options.per_source[1] = {};
  EXPECT_THROW(open(sources, options), ValueError);
}

TEST(Annotations, FurtherFieldsNeedAFirst) {
  EXPECT_THROW(split_rows(cells(), {1}, {.also_by = {"obs/donor"}}), ValueError);
  EXPECT_THROW(split_rows(cells(), {1}, {.also_stratify = {"obs/donor"}}), ValueError);
  EXPECT_THROW(Loader(cells(), {.batch_size = 1, .also_balance = {"obs/donor"}}), ValueError);
}

TEST(Annotations, TextThatIsNoSchemaIsRefused) {
  for (const std::string& text : {std::string("{"), std::string("[]"), std::string(100000, '[')}) {
    EXPECT_THROW(schema_from_json(text), ValueError);
  }
}

}  // namespace
}  // namespace batchmill
