#pragma once

#include <string>

#include "chunked/type.h"

namespace batchmill {

/// The unit that a type of times counts, such as "ms"; empty for other types. Zarr and NumPy name
/// such a type "datetime64[ms]", and h5py tags it "NUMPY:<M8[ms]".
inline std::string time_unit_in(const Type& type) {
  const size_t bracket = type.text.find('[');
  if (type.kind != Type::Class::Number || bracket == std::string::npos) return {};
  return type.text.substr(bracket + 1, type.text.find(']', bracket) - bracket - 1);
}

}  // namespace batchmill
