#pragma once

#include "batchmill/stored_value.h"
#include "containers/hdf5/library.h"

namespace batchmill::hdf5 {

/// A value as libhdf5 takes it for writing, in the types that h5py uses. It may point into the
/// value that it was made from.
struct PackedValue {
  Handle type;
  Shape shape;
  Buffer bytes;
};

/// Hold a Lock. Throws ValueError for a value that contradicts itself or would not read back equal.
PackedValue pack(const StoredValue& value);

}  // namespace batchmill::hdf5
