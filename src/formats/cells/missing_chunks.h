#pragma once

#include "formats/cells/elements.h"

namespace batchmill::cells {

/// A Zarr writer leaves out the file of a chunk that holds only zeros, and so does a copy that was
/// cut short. For a sparse matrix's arrays, this throws FormatError where the other arrays show
/// that a file was lost, and returns a message for each array where nothing can tell.
std::vector<std::string> doubts_about_missing_chunks(const Node& group, const SparseAxes& axes);

}  // namespace batchmill::cells
