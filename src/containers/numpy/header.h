#pragma once

#include <string_view>

#include "batchmill/byte_source.h"
#include "chunked/type.h"

namespace batchmill::numpy {

/// `head` is the start of a file.
inline bool is_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

/// What a .npy file says of its array.
struct Header {
  /// `Unsupported` for Python objects.
  Type type;
  Shape shape;
  bool fortran_order = false;
  /// Where the elements start.
  int64_t address = 0;
};

/// Reads versions 1 to 3. Throws Damage, also if the file is too short for its elements.
Header read_header(const ByteSource& file);

}  // namespace batchmill::numpy
