#pragma once

#include <functional>
#include <string>

#include "containers/node.h"

namespace batchmill {

/// Calls `on_array` for each dataset at or below `node`, and `on_broken` with the path and the
/// error of each link that cannot be followed. A group that is met again is not entered again.
void walk_arrays(const Node& node, const std::function<void(const Node&)>& on_array,
                 const std::function<void(const std::string&, const FormatError&)>& on_broken);

}  // namespace batchmill
