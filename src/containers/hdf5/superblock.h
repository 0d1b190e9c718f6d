#pragma once

#include <cstdint>

#include "batchmill/byte_source.h"

/// The few facts of a file's first block that libhdf5 does not tell. No lock is needed.
namespace batchmill::hdf5 {

/// Whether the source has HDF5's signature, at its start or behind a user block.
bool has_signature(const ByteSource& source);

/// Whether another HDF5 file starts where this one says that it ends.
bool has_file_behind(const ByteSource& source);

/// What the flags say that a writer sets when it opens a file, and clears when it closes it.
enum class Writer : std::uint8_t {
  None,
  /// One that keeps the file whole for readers at every moment.
  Swmr,
  /// It is still at work, or it died.
  Unfinished,
  /// The same in a format before that of HDF5 1.10, whose flags libhdf5 itself ignores.
  UnfinishedInOldFormat,
};

Writer writer_of(const ByteSource& source);

}  // namespace batchmill::hdf5
