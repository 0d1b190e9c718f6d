#include "collate/images/frames.h"

#include <algorithm>

#include "collate/images/encoded_rows.h"
#include "core/text.h"

namespace batchmill::images {
namespace {

std::string_view advice_on_bytes(const Field& field) {
  return frame_axes(field) ? ". If it holds encoded images, put DecodeImage first" : "";
}

}  // namespace

Shape element_shape(const Field& field, const Transform& transform) {
  if (field.kind != Kind::Dense && field.kind != Kind::Ragged) {
    fail<TypeError>("{}: expected a dense or ragged field, found {}{}", transform.describe(),
                    type_text(field), advice_on_bytes(field));
  }
  return {field.shape.begin() + std::ranges::count(field.shape, kRaggedAxis), field.shape.end()};
}

Channels find_channels(const FieldPipeline& pipeline, Channels given, const Shape& shape) {
  if (given != Channels::Auto) return given;
  if (pipeline.channels != Channels::Auto || shape.size() < 3) return pipeline.channels;
  const auto likelihood = [](int64_t size) {
    return size == 1 || size == 3 ? 2 : size <= 4 ? 1 : 0;
  };
  const int first = likelihood(shape[shape.size() - 3]);
  const int last = likelihood(shape.back());
  return first > last ? Channels::First : last > first ? Channels::Last : Channels::Auto;
}

void add_channels(Call& call, Channels channels) {
  if (channels == Channels::Auto) return;
  call.add("channels", channels == Channels::First ? "first" : "last");
}

void refuse_unknown_channels(const Field& field, const Transform& transform) {
  fail<ValueError>(
      "{}: the shape {} does not tell which axis has the channels; pass channels='first' or "
      "channels='last'",
      transform.describe(), shape_text(field.shape));
}

Frames Frames::of(const FieldPipeline& pipeline, Channels given, const Transform& transform) {
  const Field& field = pipeline.field;
  const Shape shape = element_shape(field, transform);
  // (?, a, b) may be grey frames, but also one image whose height differs from row to row.
  if (shape.size() < (field.kind == Kind::Dense ? 2 : 3) || std::ranges::count(shape, 0) > 0) {
    fail<TypeError>("{}: expected images of one size, found {}{}", transform.describe(),
                    type_text(field), advice_on_bytes(field));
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
  frames.has_alpha = pipeline.has_alpha && last && field.dtype == DType::UInt8;
  return frames;
}

Field Frames::sized(const Field& field, Pair size) const {
  Field result = rearranged(field);
  std::ranges::copy(size, result.shape.begin() + static_cast<int64_t>(height_axis));
  return result;
}

void require_size(Pair size, const Transform& transform) {
  if (std::ranges::min(size) >= 1 && std::ranges::max(size) <= kMostSide) return;
  fail<ValueError>("{}: expected a height and a width from 1 to {}, found {} by {}",
                   transform.describe(), kMostSide, size[0], size[1]);
}

Field rearranged(Field field) {
  field.columns = nullptr;
  return field;
}

}  // namespace batchmill::images
