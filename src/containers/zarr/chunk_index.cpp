#include <algorithm>
#include <map>

#include "containers/zarr/array.h"
#include "containers/zarr/framing.h"
#include "core/lru.h"
#include "core/text.h"
#include "io/archives/zip_folder.h"

namespace batchmill::zarr {
namespace {

// What one array remembers of its shards. Local ones are cheap to open again, and hold descriptors.
constexpr int64_t kMostShardBytes = 16 * kMiB;
constexpr int64_t kMostLocalShards = 32;
constexpr int64_t kMostRemoteShards = 4096;
// The most of a chunk that comes with the answer that opens its file. It lies outside the budget.
constexpr int64_t kMostHeldBytes = 4 * kMiB;

struct Shard {
  SourcePtr source;
  // Where the shard starts in it.
  int64_t address = 0;
  std::vector<ByteRange> entries;
};

using ShardPtr = std::shared_ptr<const Shard>;

// A shard whose codecs cover all of it has to be decoded before its index can be read.
ChunkPlace decoded(const ChunkPlace& place, const Sharding& sharding) {
  if (place.range.size > kMostChunkBytes) {
    fail<Damage>("its shard of {} is encoded as a whole, and is over the limit of {} for that",
                 bytes_text(place.range.size), bytes_text(kMostChunkBytes));
  }
  Scratch scratch;
  const codec::Output stored = scratch.stored.take(place.range.size);
  place.source->read(place.range.address, stored);
  const codec::Input plain =
      codec::decode_unsized(sharding.filters, stored, kMostChunkBytes, scratch);
  Buffer kept = heap().allocate(std::ssize(plain));
  std::ranges::copy(plain, kept.get());
  return {memory_source(kept, std::ssize(plain), place.source->name()), {0, std::ssize(plain)}};
}

Shard read_shard(const ChunkPlace& place, const Sharding& sharding) {
  const auto [address, size] = place.range;
  const int64_t index_bytes = sharding.index_bytes();
  if (size < index_bytes) {
    fail<Damage>("its shard is cut short: it has {} bytes, and its index alone takes {}", size,
                 index_bytes);
  }
  std::vector<std::byte> index(index_bytes);
  place.source->read(address + (sharding.index_at_start ? 0 : size - index_bytes), index);
  try {
    return {place.source, address, parse_shard_index(index, sharding, size)};
  } catch (const Damage& damage) {
    fail<Damage>("its shard's index is damaged, or the shard is cut short: {}", damage.what());
  }
}

class KeyIndex final : public ChunkIndex {
 public:
  explicit KeyIndex(const Array& array) : array_(array), metadata_(array.metadata()) {}

  std::string name_of(const Shape& origin) const override { return metadata_.key_of(origin); }

  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const override {
    return locate_all(origins, 0);
  }

  std::vector<ChunkPlace> locate_whole(std::span<const Shape> origins) const override {
    const int64_t plain = product(metadata_.chunk) * metadata_.type.size;
    const int64_t bound =
        metadata_.type.is_variable() ? kMostHeldBytes : codec::size_bound(metadata_.filters, plain);
    return locate_all(origins, std::min(bound, kMostHeldBytes));
  }

 private:
  // The shards that one call has looked up, and so need not look at again. Null if there is none.
  using Recent = std::map<std::string, ShardPtr>;

  std::vector<ChunkPlace> locate_all(std::span<const Shape> origins, int64_t first_bytes) const {
    std::vector<ChunkPlace> places;
    places.reserve(origins.size());
    Recent recent;
    for (const Shape& origin : origins) {
      naming([&] { return fmt::format("{}: the chunk {}", array_.origin, name_of(origin)); },
             [&] { places.push_back(checked(find(origin, first_bytes, recent))); });
    }
    return places;
  }

  ChunkPlace whole_file(const std::string& key, int64_t first_bytes = 0) const {
    SourcePtr file = array_.open_file(key, first_bytes);
    const int64_t size = file ? file->size() : 0;
    return {std::move(file), {0, size}};
  }

  ChunkPlace find(const Shape& origin, int64_t first_bytes, Recent& recent) const {
    std::string key = metadata_.key_of(origin);
    if (metadata_.shardings.empty()) return whole_file(key, first_bytes);
    ChunkPlace place;
    const Shape* box = &metadata_.file;
    for (const Sharding& sharding : metadata_.shardings) {
      const auto [known, is_new] = recent.try_emplace(key);
      if (is_new) known->second = shard_at(key, place, sharding);
      const Shard* shard = known->second.get();
      if (!shard) return {};
      int64_t number = 0;
      for (size_t axis = 0; axis < origin.size(); ++axis) {
        number += origin[axis] % (*box)[axis] / sharding.inner[axis] * sharding.strides[axis];
      }
      const ByteRange entry = shard->entries[number];
      if (entry.size == kUnwritten) return {};
      place = {shard->source, {shard->address + entry.address, entry.size}};
      key += fmt::format(" {}", number);
      box = &sharding.inner;
    }
    return place;
  }

  // `place` is that of a shard within another, and has no source for one that is a file.
  ShardPtr shard_at(const std::string& key, ChunkPlace place, const Sharding& sharding) const {
    if (ShardPtr known = remembered(key)) {
      // An index that is out of date would point into other chunks.
      known->source->check_unchanged();
      return known;
    }
    if (!place.source) place = whole_file(key);
    if (!place.source) return nullptr;
    if (!sharding.filters.empty()) place = decoded(place, sharding);
    auto shard = std::make_shared<const Shard>(read_shard(place, sharding));
    const bool in_memory = !sharding.filters.empty() || is_inflated_in_memory(*place.source);
    const int64_t bytes = sharding.index_bytes() + (in_memory ? place.source->size() : 0);
    const int64_t most = place.source->remote() ? kMostRemoteShards : kMostLocalShards;
    const std::lock_guard lock(mutex_);
    return shards_.put(key, shard, std::clamp<int64_t>(kMostShardBytes / bytes, 2, most));
  }

  ShardPtr remembered(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    const ShardPtr* known = shards_.use(key);
    return known ? *known : nullptr;
  }

  // A size that cannot be right is refused before memory is taken for it.
  ChunkPlace checked(ChunkPlace place) const {
    const int64_t size = place.range.size;
    const int64_t plain = product(metadata_.chunk) * metadata_.type.size;
    if (!place.source) return place;
    if (metadata_.type.is_variable()) {
      if (size <= kMostChunkBytes) return place;
      fail<Damage>("its {} are over the limit of {}", bytes_text(size),
                   bytes_text(kMostChunkBytes));
    }
    const auto& filters = metadata_.filters;
    if (filters.empty() ? size == plain : size > 0 && size <= codec::size_bound(filters, plain)) {
      return place;
    }
    fail<Damage>("its {} bytes are not possible for a chunk of {}", size, plain);
  }

  const Array& array_;
  const Metadata& metadata_;
  mutable Mutex mutex_;
  mutable Lru<std::string, ShardPtr> shards_;
};

}  // namespace

std::unique_ptr<ChunkIndex> chunk_index(const Array& array) {
  return std::make_unique<KeyIndex>(array);
}

}  // namespace batchmill::zarr
