#pragma once

#include <string>

#include "containers/node.h"

namespace batchmill {

/// A column of one row: the attribute `name` of `base`, or of the nearest group above it that has
/// one. A name such as "obs/camera" may also mean the attribute of a node below. Throws KeyError.
ColumnPtr attribute_column(const Node& root, const Node& base, const std::string& name);

}  // namespace batchmill
