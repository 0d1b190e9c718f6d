#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/images.h"

namespace batchmill {

struct PatchOptions {
  /// Whether its place is drawn uniformly, or is the middle.
  bool random = true;
  /// With `Last`, the shape is for the axes before the last. `Auto` takes a last axis of up to 4
  /// that is too short for the patch as channels.
  Channels channels = Channels::Auto;
  std::uint64_t stream = 0;
};

/// Cuts `shape` out of the last axes of each row. An axis with no size stays whole. As a field's
/// first transform, it reads only the chunks that it touches. Fields that are given the same
/// patch get the same draws.
TransformPtr patch(std::string field, std::vector<std::optional<std::int64_t>> shape,
                   const PatchOptions& options = {});

}  // namespace batchmill
