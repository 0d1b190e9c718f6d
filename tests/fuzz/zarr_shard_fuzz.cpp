#include "containers/zarr/framing.h"
#include "fuzz.h"

namespace batchmill::fuzz {

// The input is three flags, the number of entries, and then the shard.
bool try_input(Input input) try {
  const int64_t flags = take(input, 1);
  zarr::Sharding sharding{.entries = take(input, 1),
                          .index_at_start = (flags & 1) != 0,
                          .index_swapped = (flags & 2) != 0};
  if ((flags & 4) != 0) sharding.index_filters.push_back({.id = codec::kCrc32c});
  const int64_t size = sharding.index_bytes();
  if (std::ssize(input) < size) return false;
  const Input index = sharding.index_at_start ? input.first(size) : input.last(size);
  const auto entries = zarr::parse_shard_index(index, sharding, std::ssize(input));
  require(std::ssize(entries) == sharding.entries);
  for (const ByteRange& entry : entries) {
    if (entry.size == zarr::kUnwritten) continue;
    const Input chunk = input.subspan(entry.address, entry.size);
    touch(chunk);
    require(chunk.data() >= index.data() + size || chunk.data() + chunk.size() <= index.data());
  }
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
