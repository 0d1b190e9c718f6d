#pragma once

// NumPy's files as a container. A .npy file is a header (header.h) and then the elements, in C or
// Fortran order. A .npz file is a zip of those, and so a group. Opening refuses no header, so a
// damaged array is an error only for those who ask for it.
//
// Read header.h next. literal.h parses the Python dict in a header, and runs none of it.

#include <optional>
#include <string>

#include "containers/node.h"
#include "containers/numpy/header.h"

namespace batchmill::numpy {

/// A group whose one array is `data`. An array of records is the root itself, so that its members
/// are fields by their own names.
Node open_npy(const SourcePtr& file);

/// Unset unless it is a sound zip of .npy files alone.
std::optional<Node> open_npz(const SourcePtr& file);

/// The elements that `header` describes, which the caller vouches are all within `file`.
ArrayPtr flat_array(const SourcePtr& file, Header header, std::string origin);

/// The value of a scalar string of ASCII letters, from `open_npz`. Empty for anything else.
std::string word_in(const Node& node);

}  // namespace batchmill::numpy
