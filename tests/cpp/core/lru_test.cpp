#include "core/lru.h"

#include <gtest/gtest.h>

#include <memory>

namespace batchmill {
namespace {

TEST(Lru, DropsWhatWasUsedLongestAgo) {
  Lru<int, int> values;
  for (const int key : {1, 2, 3}) values.put(key, 10 * key, 3);
  EXPECT_EQ(*values.use(1), 10);
  values.put(2, 21, 3);
  values.put(4, 40, 3);
  EXPECT_EQ(values.use(3), nullptr);
  EXPECT_EQ(*values.use(1), 10);
  EXPECT_EQ(*values.use(2), 21);
  EXPECT_EQ(values.put(5, 50, 1), 50);
  EXPECT_EQ(values.use(2), nullptr);
}

TEST(Lru, ReleasesAValueThatIsErasedOrReplaced) {
  const auto held = std::make_shared<int>();
  Lru<int, std::shared_ptr<int>> values;
  for (const int key : {1, 1, 2}) values.put(key, held, 9);
  EXPECT_EQ(held.use_count(), 3);
  for (const int key : {1, 7}) values.erase(key);
  EXPECT_EQ(held.use_count(), 2);
}

}  // namespace
}  // namespace batchmill
