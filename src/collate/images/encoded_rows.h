#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codec/codecs.h"
#include "core/rows.h"

namespace batchmill::images {

/// The axes of frames in a row of a field of encoded images, which are none if a row is one image.
/// Nothing if the field holds neither bytes nor strings.
std::optional<Shape> frame_axes(const Field& field);

/// The bytes of each frame in one row of such a field.
class EncodedRow {
 public:
  EncodedRow(const Field& field, const Rows& rows, int64_t slot);

  const std::vector<codec::Input>& frames() const { return frames_; }

 private:
  std::vector<codec::Input> frames_;
  std::vector<std::vector<std::byte>> restored_;
};

}  // namespace batchmill::images
