#include "io/block_cache.h"
#include <gmock/gmock.h>
#include "core/base.h"

namespace batchmill {
namespace {

SourcePtr numbered_bytes(int64_t size) {
  const Array bytes = Array::empty(DType::UInt8, {size});
  for (int64_t i = 0; i < size; ++i) bytes.data.get()[i] = static_cast<std::byte>(i % 251);
  return memory_source(bytes.data, size);
}

ByteRange cache_around(const SourcePtr& source, int64_t offset) {
  const ByteRange range = blocks_to_fetch(*source, {offset, 1});
  std::vector<std::byte> bytes(range.size);
  source->read(range.address, bytes);
  add_to_cache(source, range.address, bytes);
  return range;
}

TEST(BlockCache, ServesOnlyBytesThatItHoldsOfThatSource) {
  const SourcePtr source = numbered_bytes(3 * kCacheBlockBytes + 10);
  std::vector<std::byte> found(20);
  std::vector<std::byte> expected(20);
  const int64_t across = 3 * kCacheBlockBytes - 10;
  cache_around(source, source->size() - 1);
  EXPECT_FALSE(read_from_cache(*source, across, found));
  cache_around(source, across);
  ASSERT_TRUE(read_from_cache(*source, across, found));
  source->read(across, expected);
  EXPECT_EQ(found, expected);
  EXPECT_FALSE(read_from_cache(*source, across + 1, found));
  EXPECT_FALSE(read_from_cache(*numbered_bytes(source->size()), across, found));
}

TEST(BlockCache, ReadsAheadOfAScanAndForgetsItsStart) {
  const SourcePtr source = numbered_bytes(34 * kMiB);
  int fetches = 0;
  for (int64_t at = 0; at < source->size(); ++fetches) at = cache_around(source, at).end();
  EXPECT_LT(fetches, 40);
  std::byte one{};
  EXPECT_TRUE(read_from_cache(*source, source->size() - 1, {&one, 1}));
  EXPECT_FALSE(read_from_cache(*source, 0, {&one, 1}));
}

}  // namespace
}  // namespace batchmill
