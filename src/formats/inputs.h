#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

namespace batchmill {

/// Calls `visit` for each file that the sources stand for, in order, and for at least one. In a
/// folder, files of no known format are skipped. A file with no bytes goes to `visit_empty`, and is
/// an error without that.
void visit_inputs(const std::vector<Source>& sources, const OpenOptions& options,
                  const std::function<void(const Input&, const Format&)>& visit,
                  const std::function<void(const Input&)>& visit_empty = nullptr);

}  // namespace batchmill
