#include "batchmill/array.h"

#include <gmock/gmock.h>

#include "batchmill/error.h"

namespace batchmill {
namespace {

TEST(Array, ValuesAreRefusedUnderAnotherType) {
  const Array array = Array::copy_of(std::vector<float>{1, 2, 3});
  EXPECT_THAT(array.values<float>(), testing::ElementsAre(1, 2, 3));
  EXPECT_THROW(array.values<double>(), TypeError);
}

TEST(Array, ReshapingKeepsTheSize) {
  const Array array = Array::empty(DType::Int16, {2, 6});
  EXPECT_EQ(array.reshaped({3, 4}).data, array.data);
  EXPECT_THROW(array.reshaped({5}), ValueError);
}

}  // namespace
}  // namespace batchmill
