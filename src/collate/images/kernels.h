#pragma once

#include "core/base.h"

/// The inner loops of the image transforms. Each picks its instructions for the processor that it
/// runs on, and gives the same bits on all. Input and output must not overlap.
namespace batchmill::images {

/// Reverses each of `lines` lines of `length` units.
void reverse(const std::byte* in, std::byte* out, int64_t lines, int64_t length,
             int64_t unit_bytes);

/// Turns `rows` by `columns` items into `columns` by `rows`.
void transpose(const std::byte* in, std::byte* out, int64_t rows, int64_t columns,
               int64_t item_bytes);

/// `out[i] = (in[i] - mean[i]) / deviation[i]`.
void standardize(const std::uint8_t* in, float* out, int64_t count, const float* mean,
                 const float* deviation);
void standardize(const float* in, float* out, int64_t count, const float* mean,
                 const float* deviation);
void standardize(const double* in, double* out, int64_t count, const double* mean,
                 const double* deviation);

/// `convert`, but quicker from float32 to float16.
void cast_items(const std::byte* in, DType from, std::byte* out, DType to, int64_t count);

}  // namespace batchmill::images
