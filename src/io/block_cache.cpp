#include "io/block_cache.h"

#include <algorithm>

#include "core/lru.h"
#include "core/sync.h"

namespace batchmill {
namespace {

constexpr size_t kMostBlocks = 32 * kMiB / kCacheBlockBytes;
constexpr int64_t kMostBlocksAhead = kMiB / kCacheBlockBytes;

using Key = std::pair<const ByteSource*, int64_t>;

struct Block {
  // Tells the source from a later one at the same address.
  std::weak_ptr<const ByteSource> owner;
  std::vector<std::byte> bytes;
};

struct Cache {
  Mutex mutex;
  Lru<Key, Block> blocks;

  const Block* use(const Key& key) {
    const Block* block = blocks.use(key);
    return block && !block->owner.expired() ? block : nullptr;
  }
};

Cache& cache() {
  static auto* const one = new Cache;
  return *one;
}

}  // namespace

bool read_from_cache(const ByteSource& source, int64_t offset, std::span<std::byte> out) {
  const std::lock_guard lock(cache().mutex);
  while (!out.empty()) {
    const Block* block = cache().use({&source, offset / kCacheBlockBytes});
    const int64_t skip = offset % kCacheBlockBytes;
    if (!block || std::ssize(block->bytes) <= skip) return false;
    const int64_t count = std::min(std::ssize(out), std::ssize(block->bytes) - skip);
    std::copy_n(block->bytes.data() + skip, count, out.data());
    offset += count;
    out = out.subspan(count);
  }
  return true;
}

ByteRange blocks_to_fetch(const ByteSource& source, ByteRange missed) {
  const std::lock_guard lock(cache().mutex);
  const auto has = [&](int64_t block) { return cache().use({&source, block}) != nullptr; };
  const int64_t first = missed.address / kCacheBlockBytes;
  int64_t end = ceil_div(missed.end(), kCacheBlockBytes);
  for (int64_t back = 1; back <= kMostBlocksAhead && has(first - back) && !has(end); ++back) ++end;
  const int64_t begin = first * kCacheBlockBytes;
  return {begin, std::min((end - first) * kCacheBlockBytes, source.size() - begin)};
}

void add_to_cache(const SourcePtr& source, int64_t offset, std::span<const std::byte> bytes) {
  const std::lock_guard lock(cache().mutex);
  for (int64_t at = 0; at < std::ssize(bytes); at += kCacheBlockBytes) {
    const auto part = bytes.subspan(at, std::min(kCacheBlockBytes, std::ssize(bytes) - at));
    const Key key{source.get(), (offset + at) / kCacheBlockBytes};
    cache().blocks.put(key, {source, {part.begin(), part.end()}}, kMostBlocks);
  }
}

}  // namespace batchmill
