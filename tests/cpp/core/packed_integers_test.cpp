#include "core/packed_integers.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/random.h"

namespace batchmill {
namespace {

TEST(PackedIntegers, GivesBackValuesOfEveryWidth) {
  Random random(1);
  std::vector<uint64_t> values(5000);
  for (int width = 1; width <= 64; ++width) {
    const int shift = static_cast<int>(random.below(65 - width));
    const uint64_t base = width % 2 == 0 ? 0 : random.next();
    for (int i = 0; i < 8192; ++i) {
      values.push_back(i % 7 == 0 ? 0 : base + (random.next() >> (64 - width) << shift));
    }
  }
  values.insert(values.end(), {1, UINT64_MAX});
  values.resize(values.size() + 8192, 9);
  PackedIntegers packed;
  for (const uint64_t value : values) packed.push_back(value);
  ASSERT_EQ(packed.size(), std::ssize(values));
  for (int64_t i = 0; i < packed.size(); ++i) ASSERT_EQ(packed[i], values[i]) << i;
}

}  // namespace
}  // namespace batchmill
