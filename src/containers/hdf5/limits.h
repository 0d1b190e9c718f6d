#pragma once

#include "core/base.h"

/// Bounds on what a file may ask of us, far above what real files need.
namespace batchmill::hdf5 {

/// Of a filtered chunk, which has to be decoded whole.
inline constexpr int64_t kMostChunkBytes = 2 * kGiB;

/// Of groups, of types, and of chains of links.
inline constexpr int kMostDepth = 64;

inline constexpr int64_t kMostFields = 100'000;

}  // namespace batchmill::hdf5
