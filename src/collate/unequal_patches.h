#pragma once

#include <span>

#include "collate/pipeline.h"

namespace batchmill {

/// One draw is another place along an axis of another length, so a mask would not fit its volume.
/// Gives a pipeline a warning if two fields share a patch's draw in that way.
void warn_of_unequal_patches(std::span<FieldPipeline> pipelines);

}  // namespace batchmill
