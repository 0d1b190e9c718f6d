#pragma once

#include "batchmill/byte_source.h"
#include "core/base.h"

/// What the system holds in memory of an open file. The answer is no where it cannot tell.
namespace batchmill {

bool is_in_memory(int descriptor, int64_t offset);

/// By as many bytes, at random places in `range`.
bool seems_in_memory(int descriptor, ByteRange range, int64_t samples);

/// If that many are all in memory, then so is over 95% of the file, most likely.
inline constexpr int64_t kPageCacheSamples = 64;

}  // namespace batchmill
