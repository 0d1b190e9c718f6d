#pragma once

#include <string>
#include <vector>

#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The datasets below `base` that are no field of `table`, but have its rows and could be one.
std::vector<std::string> other_fields(const Node& base, const Table& table);

}  // namespace batchmill
