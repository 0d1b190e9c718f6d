#pragma once

#include "core/base.h"

namespace batchmill {

/// A part of an image, in pixels.
struct Rect {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;

  int64_t bottom() const { return top + height; }
  int64_t right() const { return left + width; }
};

}  // namespace batchmill
