#pragma once

#include "containers/hdf5/library.h"
#include "io/transaction.h"

namespace batchmill::hdf5 {

/// Opens the bytes of a transaction for writing, as a new HDF5 file if there are none. Hold a Lock
/// until the handle is closed, and close it before the transaction ends.
Handle open_for_writing(Transaction& bytes);

}  // namespace batchmill::hdf5
