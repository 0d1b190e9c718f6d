#include "collate/images/frames.h"

#include <algorithm>

namespace batchmill::images {

Frames Frames::of(const FieldPipeline& pipeline, Channels given, const Transform& transform) {
  const Field& field = pipeline.field();
  const Shape shape = element_shape(field, transform);
  // (?, a, b) may be grey frames, but also one image whose height differs from row to row.
  if (shape.size() < (field.kind == Kind::Dense ? 2 : 3) || std::ranges::count(shape, 0) > 0) {
    fail<TypeError>("{}: expected images of one size, found {}", transform.describe(),
                    type_text(field));
  }
  Frames frames;
  if (shape.size() > 2) {
    frames.channels = find_channels(pipeline, given, shape);
    if (frames.channels == Channels::Auto) refuse_unknown_channels(field, transform);
  }
  const bool last = frames.channels == Channels::Last;
  const size_t axes = last ? 3 : 2;
  frames.height_axis = field.shape.size() - axes;
  frames.planes = product(std::span(shape).first(shape.size() - axes));
  frames.height = field.shape[frames.height_axis];
  frames.width = field.shape[frames.height_axis + 1];
  frames.pixel_bytes = item_size(field.dtype) * (last ? shape.back() : 1);
  return frames;
}

Field rearranged(Field field) {
  field.columns = nullptr;
  return field;
}

}  // namespace batchmill::images
