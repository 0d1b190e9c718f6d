#pragma once

#include "memory_container.h"

/// Zarr stores in memory, written from the specification with no codec but the serializers.
namespace batchmill {

/// Version 3, called "memory". Each array is cut along its first axis into chunks of two rows.
Node zarr_root(const Contents& contents);

/// An int32 array that counts up, with -1 as its fill value, and no chunk from `written_rows` on.
/// It has two axes. Where `shard` is given, the chunks lie last to first in shards of that shape.
ArrayPtr counting_zarr(const Shape& shape, const Shape& chunk, const Shape& shard,
                       int64_t written_rows);

/// Version 2, in chunks of seven rows.
ArrayPtr ragged_zarr(const Ragged& rows);

}  // namespace batchmill
