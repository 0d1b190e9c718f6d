#pragma once

#include "chunked/chunk_work.h"
#include "core/cropping.h"

namespace batchmill::chunked {

/// The boxes of `whole`, which shows `view`. Null if a cut is along an axis within the elements, or
/// does not fit.
ColumnPtr cropped_column(const Column& whole, Reader reader, View view, Cropping& cropping);

}  // namespace batchmill::chunked
