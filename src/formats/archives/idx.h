#pragma once

#include <span>
#include <string_view>

#include "core/base.h"

/// IDX, the format of MNIST: a type, a shape and big-endian values.
namespace batchmill {

/// The number of axes of the IDX file that starts with `head`; 0 if it is not one.
int idx_axes(std::string_view head);

/// The array in a whole, uncompressed file. Throws Damage.
Array parse_idx(std::span<const std::byte> bytes);

}  // namespace batchmill
