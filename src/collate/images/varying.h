// Images whose size differs from row to row, as encoded ones do.
//
// Steps are made for one size. So the pipeline goes on as if all images were like the column's
// first, which is the *usual* one. A transform that sets the size then takes all the steps so far
// into one, the *head*. For an image of another size, the head makes its steps anew. What it gives
// must have the usual shape, and later steps never know.

#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "collate/pipeline.h"

namespace batchmill::images {

/// One row's image or frames, with the channels last. It throws Damage.
class Picture {
 public:
  virtual ~Picture() = default;

  /// The pixels, of which only those in `part` of each frame need be right. They are written to
  /// `room`, which can hold them all, unless they already lie elsewhere.
  virtual const std::byte* pixels(std::optional<Rect> part, std::byte* room) = 0;

  DType dtype = DType::UInt8;
  Shape shape;
  bool has_alpha = false;
};

using OpenPicture = std::function<std::unique_ptr<Picture>(const Rows& rows, int64_t slot)>;

/// The height and width that stand in where no row can tell them, with room for any likely crop.
inline constexpr int64_t kBlankSide = 1024;

/// Adds the first step of a pipeline. `blank` is the usual image of a column that has none.
void start_varying(FieldPipeline& pipeline, OpenPicture open, Field blank);

/// A transform that sets the height and width calls this before it looks at the field. Rows that
/// are ragged along both axes then count as images.
void admit_ragged_images(FieldPipeline& pipeline);

/// Adds the link of such a transform. If the images vary, all steps so far become the head.
void add_sizing(FieldPipeline& pipeline, Link link);

}  // namespace batchmill::images
