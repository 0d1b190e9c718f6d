#pragma once

#include <vector>

#include "containers/zarr/metadata.h"

/// Zarr's two binary layouts. Both parsers throw Damage.
namespace batchmill::zarr {

/// The size of an entry for a chunk that was not written.
inline constexpr int64_t kUnwritten = -1;

/// Where each chunk of a shard lies within its `shard_bytes`, from the stored index.
std::vector<ByteRange> parse_shard_index(codec::Input stored, const Sharding& sharding,
                                         int64_t shard_bytes);

/// The `count` values of a decoded chunk of variable-length values, each of whole items of
/// `item_bytes`. They lie within `chunk`.
std::vector<codec::Input> parse_variable_values(codec::Input chunk, int64_t count,
                                                int64_t item_bytes);

}  // namespace batchmill::zarr
