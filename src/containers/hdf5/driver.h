#pragma once

#include <optional>

#include "batchmill/byte_source.h"
#include "containers/hdf5/library.h"
#include "io/block_cache.h"
#include "io/transaction.h"

/// libhdf5's file drivers over a ByteSource and a Transaction. Hold a Lock for everything here.
namespace batchmill::hdf5 {

/// The superblock of a file that `is_growing` under a SWMR writer lags behind its real end.
Handle open_through_driver(const SourcePtr& source, bool is_growing = false);

/// Opens the bytes of a transaction for writing, as a new HDF5 file if there are none. Hold a Lock
/// until the handle is closed, and close it before the transaction ends.
Handle open_for_writing(Transaction& bytes);

/// Whether a read has failed since the file was opened. libhdf5 may then have kept half of an
/// object header, and would take it for the whole, so the file has to be opened again.
bool is_spoiled(const ByteSource& source);

/// While one exists, the driver notes where raw data would be read, and reads nothing.
struct Recording {
  explicit Recording(bool fail = false);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// Whether the read also fails, so that libhdf5 does not go on to decode it.
  bool then_fail;
  /// Counted from the start of the source, so it includes any user block.
  std::optional<ByteRange> range;
};

/// Whether this libhdf5 behaves as a Recording around `H5Dread_chunk` needs. That is not
/// documented, so it is tried once on a small file in memory.
bool can_locate_chunks();

/// `H5Dread_chunk`, whose arguments differ between versions.
herr_t read_stored_chunk(hid_t dataset, const Shape& origin, std::uint32_t& skipped_filters,
                         void* buffer, size_t capacity);

}  // namespace batchmill::hdf5
