#pragma once

#include <span>

#include "core/base.h"

/// The decoding halves of HDF5's filters and Zarr's codecs. All of them throw Damage on bad input.
namespace batchmill::codec {

using Input = std::span<const std::byte>;
using Output = std::span<std::byte>;

/// The data asks for more room than it was given.
class Overflow : public Damage {
 public:
  using Damage::Damage;
};

/// These return the number of bytes written, and fail if `out` is too small.
int64_t inflate(Input in, Output out);
int64_t decode_gzip(Input in, Output out);
int64_t decode_lzf(Input in, Output out);
int64_t decode_zstd(Input in, Output out);
int64_t decode_blosc(Input in, Output out);
/// In HDF5's framing, and in that of numcodecs.
int64_t decode_lz4(Input in, Output out);
int64_t decode_lz4_block(Input in, Output out);

/// With the parameters that HDF5 keeps for the filter, not all of which can be decoded.
bool can_decode_bitshuffle(std::span<const unsigned> parameters);
int64_t decode_bitshuffle(std::span<const unsigned> parameters, Input in, Output out);

/// Only where the build found its library.
bool can_decode_blosc2();
int64_t decode_blosc2(Input in, Output out);

/// The number in the first four bytes, which must be there.
std::uint32_t little_endian32(Input in);

/// Removes a number of `bytes` bytes from the front.
uint64_t take_big_endian(Input& in, size_t bytes);

/// zstd decodes a block of up to this size at a time.
inline constexpr int64_t kZstdBlockBytes = 128 * kKiB;

/// Fills `out` with the first bytes that `in` decodes to, where `in` may be cut short. Returns
/// false if that fails, or if the data has a checksum, which only decoding all of it can verify.
bool decode_zstd_head(Input in, Output out);

/// Undoes the byte shuffle for items of `width` bytes. `out` has the size of `in`.
void unshuffle(Input in, int64_t width, Output out);

/// These check the trailing sum, and return the bytes before it.
Input verify_fletcher32(Input in);
Input verify_crc32c(Input in);

}  // namespace batchmill::codec
