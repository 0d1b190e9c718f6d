#pragma once

#include <span>

#include "formats/format.h"

namespace batchmill {

/// Any HDF5 file, with its datasets as fields.
std::span<const Format> table_formats();

}  // namespace batchmill
