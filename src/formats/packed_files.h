#pragma once

#include <vector>

#include "formats/format.h"

namespace batchmill {

/// The HDF5 files in a gzip file or a zip archive, in natural order; none if it is something else.
/// HDF5 needs random access, so they are unpacked under the home folder, once for all processes.
std::vector<SourcePtr> unpacked_hdf5_files(const Input& input);

}  // namespace batchmill
