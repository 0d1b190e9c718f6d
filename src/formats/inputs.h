#pragma once

#include <vector>

#include "formats/identify.h"

namespace batchmill {

/// All that the sources lead to, in order, of a known format or not.
std::vector<Input> identify_inputs(const std::vector<Source>& sources, const OpenOptions& options,
                                   OnError on_error);

/// The inputs that hold the sources' data, unpacked, in order; at least one. Only a file with no
/// bytes comes with no format.
std::vector<Input> find_inputs(const std::vector<Source>& sources, const OpenOptions& options);

/// What `open` makes of them.
Dataset open_inputs(const std::vector<Input>& inputs, const OpenOptions& options);

}  // namespace batchmill
