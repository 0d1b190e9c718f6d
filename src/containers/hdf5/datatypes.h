#pragma once

#include <span>

#include "chunked/type.h"
#include "containers/hdf5/library.h"

/// Between libhdf5's datatypes and ours. Hold a Lock.
namespace batchmill::hdf5 {

/// `file` is the file that the type comes from.
Type describe_type(hid_t type, hid_t file);

/// A memory type that reads only the leaf at `members`, packed. Standard numbers keep their byte
/// order, and others become the native `dtype`.
Handle leaf_memory_type(hid_t type, const Type& described, std::span<const std::string> members);

/// The native type of an integer, float32 or float64.
hid_t native_type(DType dtype);

/// Frees what libhdf5 allocated for variable-length values in `buffer`.
void reclaim(hid_t memory_type, hid_t space, void* buffer);

}  // namespace batchmill::hdf5
