#pragma once

#include "chunked/tile_copy.h"
#include "core/cropping.h"

namespace batchmill::chunked {

/// What a job's requests must have in common to share decoded chunks.
struct Reader {
  ArrayPtr array;
  size_t row_axis;
  bool direct;
  std::vector<std::string> members;
};

/// The origins of the chunks in the first row of chunks that hold anything of a view.
std::vector<Shape> tiles_of(const View& view, const Shape& chunk);

/// The boxes of `whole`, which shows `view`. Null if a cut is along an axis within the elements, or
/// does not fit.
ColumnPtr cropped_column(const Column& whole, Reader reader, View view, Cropping& cropping);

}  // namespace batchmill::chunked
