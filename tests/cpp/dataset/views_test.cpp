#include <gmock/gmock.h>
#include "batchmill/batchmill.h"
#include "test_support.h"

namespace batchmill {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace batchmill
