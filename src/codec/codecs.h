#pragma once

#include <span>

#include "core/base.h"

/// The decoding halves of HDF5's filters. All of them throw Damage on bad input.
namespace batchmill::codec {

using Input = std::span<const std::byte>;
using Output = std::span<std::byte>;

/// These return the number of bytes written, and fail if `out` is too small.
int64_t inflate(Input in, Output out);
int64_t decode_lzf(Input in, Output out);
int64_t decode_zstd(Input in, Output out);
int64_t decode_lz4(Input in, Output out);
int64_t decode_blosc(Input in, Output out);

/// Undoes the byte shuffle for items of `width` bytes. `out` has the size of `in`.
void unshuffle(Input in, int64_t width, Output out);

/// Checks the trailing Fletcher-32 sum, and returns the bytes before it.
Input verify_fletcher32(Input in);

}  // namespace batchmill::codec
