#pragma once

#include <optional>

#include "batchmill/byte_source.h"
#include "containers/hdf5/library.h"
#include "io/block_cache.h"

/// A read-only libhdf5 file driver over ByteSource. Hold a Lock for everything here.
namespace batchmill::hdf5 {

Handle open_through_driver(const SourcePtr& source);

/// Whether a read has failed since the file was opened. libhdf5 may then have kept half of an
/// object header, and would take it for the whole, so the file has to be opened again.
bool is_spoiled(const ByteSource& source);

/// While one exists, the driver notes where raw data would be read, and reads nothing.
class Recording {
 public:
  /// With `then_fail` the read also fails, so that libhdf5 does not go on to decode it.
  explicit Recording(bool then_fail = false);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// For the driver: notes a read, and says whether it is to succeed.
  bool note(ByteRange range);

  /// Counted from the start of the source, so it includes any user block.
  const std::optional<ByteRange>& range() const { return range_; }

 private:
  bool then_fail_;
  std::optional<ByteRange> range_;
};

/// Whether this libhdf5 behaves as a Recording around `H5Dread_chunk` needs. That is not
/// documented, so it is tried once on a small file in memory.
bool can_locate_chunks();

/// `H5Dread_chunk`, whose arguments differ between versions.
herr_t read_stored_chunk(hid_t dataset, const Shape& origin, std::uint32_t& skipped_filters,
                         void* buffer, size_t capacity);

}  // namespace batchmill::hdf5
