#pragma once

#include <vector>

#include "containers/hdf5/node.h"

namespace batchmill::hdf5 {

/// Adds the files behind a virtual dataset or external storage. Throws Damage if one is missing or
/// not allowed, where libhdf5 would hand out fill values without a word. Hold a Lock.
void add_outside_sources(const Node& node, std::vector<SourcePtr>& sources);

}  // namespace batchmill::hdf5
