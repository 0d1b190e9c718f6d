#include "containers/zarr/framing.h"

#include <bit>

#include "core/dtype.h"

namespace batchmill::zarr {

std::vector<ByteRange> parse_shard_index(codec::Input stored, const Sharding& sharding,
                                         int64_t shard_bytes) {
  Scratch unused;
  const codec::Input index =
      codec::decode_chunk(sharding.index_filters, 0, stored, 16 * sharding.entries, unused);
  const auto number = [&](int64_t i) {
    const auto value = load<uint64_t>(index.data(), i);
    return sharding.index_swapped ? __builtin_bswap64(value) : value;
  };
  const uint64_t begin = sharding.index_at_start ? stored.size() : 0;
  const uint64_t end = shard_bytes - (sharding.index_at_start ? 0 : stored.size());
  std::vector<ByteRange> entries(sharding.entries, {0, kUnwritten});
  for (int64_t i = 0; i < sharding.entries; ++i) {
    const uint64_t address = number(2 * i);
    const uint64_t size = number(2 * i + 1);
    if (address == UINT64_MAX && size == UINT64_MAX) continue;
    if (address < begin || address > end || size > end - address) {
      fail<Damage>("entry {} has {} bytes at {}, but the shard's chunks lie from byte {} to {}", i,
                   size, address, begin, end);
    }
    entries[i] = {static_cast<int64_t>(address), static_cast<int64_t>(size)};
  }
  return entries;
}

std::vector<codec::Input> parse_variable_values(codec::Input chunk, int64_t count,
                                                int64_t item_bytes) {
  const auto take_size = [&] {
    if (chunk.size() < 4) fail<Damage>("the data is corrupt: it ends before its last value");
    const auto size = load<std::uint32_t>(chunk.data(), 0);
    chunk = chunk.subspan(4);
    return int64_t{std::endian::native == std::endian::little ? size : __builtin_bswap32(size)};
  };
  const int64_t found = take_size();
  if (found != count || count > std::ssize(chunk) / 4) {
    fail<Damage>("the data is corrupt: expected {} values, but it claims {} in {} bytes", count,
                 found, chunk.size());
  }
  std::vector<codec::Input> values(count);
  for (codec::Input& value : values) {
    const int64_t size = take_size();
    if (size > std::ssize(chunk) || size % item_bytes != 0) {
      fail<Damage>("the data is corrupt: value {} claims {} bytes, where {} are left",
                   &value - values.data(), size, chunk.size());
    }
    value = chunk.first(size);
    chunk = chunk.subspan(size);
  }
  return values;
}

}  // namespace batchmill::zarr
