#pragma once

#include "collate/pipeline.h"

namespace batchmill {

/// Whether a step only changes the dtype, so that a later one can take over its work.
bool is_cast(const Step& step);

}  // namespace batchmill
