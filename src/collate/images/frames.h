#pragma once

#include "collate/images/chain.h"

namespace batchmill::images {

/// An element of a field, seen as images.
struct Frames {
  /// Auto for a grey image with no channel axis.
  Channels channels = Channels::Auto;
  /// Grids of pixels in an element: its frames, times their channels where those come first.
  int64_t planes = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t pixel_bytes = 0;
  /// In the field's shape. The width comes next.
  size_t height_axis = 0;

  /// The field as the pipeline leaves it. Throws, naming `transform`, unless it holds images.
  static Frames of(const FieldPipeline& pipeline, Channels given, const Transform& transform);
};

/// `field` with its values moved about, so that the names along a row no longer hold.
Field rearranged(Field field);

}  // namespace batchmill::images
