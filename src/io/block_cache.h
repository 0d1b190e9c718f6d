#pragma once

#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

/// The metadata of remote sources, which is read in many small pieces that lie close together. All
/// sources share one cache of bounded size.
namespace batchmill {

inline constexpr int64_t kCacheBlockBytes = 32 * kKiB;

/// Fills `out` if all of it is in the cache.
bool read_from_cache(const ByteSource& source, int64_t offset, std::span<std::byte> out);

/// The whole blocks to fetch for the sake of `missed`. It reaches further ahead the longer the run
/// of blocks before it that are in the cache.
ByteRange blocks_to_fetch(const ByteSource& source, ByteRange missed);

/// `bytes` must start at a block's edge, and end at one or at the end of the source.
void add_to_cache(const SourcePtr& source, int64_t offset, std::span<const std::byte> bytes);

}  // namespace batchmill
