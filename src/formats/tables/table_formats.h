#pragma once

#include <span>

#include "formats/format.h"

namespace batchmill {

/// Any container, with its arrays as fields.
std::span<const Format> table_formats();

}  // namespace batchmill
