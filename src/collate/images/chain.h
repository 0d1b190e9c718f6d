#pragma once

#include <memory>
#include <string>
#include <vector>

#include "batchmill/images.h"
#include "collate/pipeline.h"

/// Consecutive image transforms of a field form one Step. It takes each row from where it was
/// decoded, through all of them while it is in the cache, into its place in the batch.
namespace batchmill::images {

/// One link of the chain. An *element* is a dense row, or a step along a ragged one.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Writes `count` elements of one row to `out`, or returns false to leave them as they are. `key`
  /// is the row's own, for this operation.
  virtual bool apply(const std::byte* in, std::byte* out, int64_t count, uint64_t key) const = 0;
};

/// The kinds of random operation. Augmentations that resume depend on these numbers.
enum class Draw : std::uint8_t { None = 0, Crop = 1, HorizontalFlip = 2, VerticalFlip = 3 };

struct Link {
  /// Null if only the shape changes.
  std::shared_ptr<const Operation> operation;
  Field result;
  /// Where `result` has its channels, if that is known.
  Channels channels = Channels::Auto;
  Draw draw = Draw::None;
  uint64_t stream = 0;
};

/// Adds to the chain that the pipeline ends in, or starts one.
void append(FieldPipeline& pipeline, Link link);
void append_cast(FieldPipeline& pipeline, DType dtype);

/// The shape of an element. Throws TypeError, naming `transform`, unless the field is dense or
/// ragged.
Shape element_shape(const Field& field, const Transform& transform);

/// Where the field has its channels: as `given`, or as earlier links left them, or by the look of
/// `shape`. Auto if none of those tells.
Channels find_channels(const FieldPipeline& pipeline, Channels given, const Shape& shape);

/// ", channels='first'" and the like, for `describe`.
std::string channels_argument(Channels channels);

/// The error for a field whose channels cannot be found.
[[noreturn]] void refuse_unknown_channels(const Field& field, const Transform& transform);

}  // namespace batchmill::images
