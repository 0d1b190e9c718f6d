#pragma once

#include <memory>

#include "batchmill/images.h"
#include "collate/images/frames.h"

namespace batchmill::images {

/// Brings grids of pixels of one size to another, with Pillow's filters. It is safe to share.
class Resampler {
 public:
  /// For the pixels of `frames`. Only Nearest takes bools and complex numbers.
  static std::unique_ptr<Resampler> make(Pair from, Pair to, const Frames& frames, DType dtype,
                                         Interpolation interpolation);

  virtual ~Resampler() = default;

  /// The lines of `in` lie `line_bytes` apart, and those of `out` follow one another.
  virtual void apply(const std::byte* in, int64_t line_bytes, std::byte* out) const = 0;
};

}  // namespace batchmill::images
