#pragma once

#include "containers/node.h"

/// The attributes by which netCDF's CF conventions pack numbers and mark missing ones.
namespace batchmill {

/// The values of `column`, which shows the array `node`, as xarray gives them. A column that has
/// none of the attributes, or holds no real numbers, is returned as it is.
ColumnPtr masked_and_scaled(const Node& node, const ColumnPtr& column);

/// Whether an array has a `scale_factor` or an `add_offset`.
bool is_scaled(const Node& node);

}  // namespace batchmill
