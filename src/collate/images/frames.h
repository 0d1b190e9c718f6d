// The image transforms. Each is one file, with a Transform that checks its field and a Step that
// changes the pixels. Their steps work element by element, so consecutive ones fuse into one pass.
//
// An *element* is a dense row, or one step along a ragged row. It holds one image or several
// *frames*, which all get the same draw. A *plane* is one grid of pixels in it.
//
// This header finds the images and their channels in a field. An inner loop picks its instructions
// for the processor (core/cloned.h), and gives the same bits on all. Start with flip.cpp.

#pragma once

#include <array>
#include <string>
#include <type_traits>

#include "collate/own_transform.h"
#include "collate/pipeline.h"

namespace batchmill::images {

/// A size that the compiler knows, so that it can turn the copies into vector shuffles.
template <int64_t N>
inline constexpr std::integral_constant<int64_t, N> kFixed;

/// (vertical, horizontal).
using Pair = std::array<int64_t, 2>;

/// The longest side that a transform gives an image.
inline constexpr int64_t kMostSide = 1 << 20;

/// An element of a field, seen as images.
struct Frames {
  /// Auto for a grey image with no channel axis.
  Channels channels = Channels::Auto;
  /// Grids of pixels in an element: its frames, times their channels where those come first.
  int64_t planes = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t pixel_bytes = 0;
  /// Whether a pixel is bytes, of which the last is known to be alpha.
  bool has_alpha = false;
  /// In the field's shape. The width comes next.
  size_t height_axis = 0;

  /// The field as the pipeline leaves it. Throws, naming `transform`, unless it holds images.
  static Frames of(const FieldPipeline& pipeline, Channels given, const Transform& transform);

  /// That field with another height and width.
  Field sized(const Field& field, Pair size) const;
};

/// Throws ValueError, naming `transform`, unless an image may have that size.
void require_size(Pair size, const Transform& transform);

template <class Number>
Call::Value figures_of(const std::array<Number, 2>& pair) {
  return std::vector<double>(pair.begin(), pair.end());
}

/// `field` with its values moved about, so that the names along a row no longer hold.
Field rearranged(Field field);

/// The shape of an element. Throws TypeError, naming `transform`, unless the field is dense or
/// ragged.
Shape element_shape(const Field& field, const Transform& transform);

/// Where the field has its channels: as `given`, or as earlier steps left them, or by the look of
/// `shape`. Auto if none of those tells.
Channels find_channels(const FieldPipeline& pipeline, Channels given, const Shape& shape);

/// Adds the argument `channels`, unless it is Auto.
void add_channels(Call& call, Channels channels);

/// The error for a field whose channels cannot be found.
[[noreturn]] void refuse_unknown_channels(const Field& field, const Transform& transform);

}  // namespace batchmill::images
