#pragma once

#include <zlib.h>

#include <span>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

/// Expands a gzip file piece by piece. libdeflate cannot, and libarchive skips the checksum.
class GzipStream {
 public:
  explicit GzipStream(const ByteSource& source);
  /// It goes on from the same place by itself, and takes about 40 KiB until it does.
  GzipStream(const GzipStream& other);
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() { inflateEnd(&state_); }

  /// Fills `out` unless the data ends first, and returns the number of bytes. Throws Damage.
  int64_t read(std::span<std::byte> out);

 private:
  bool refill();

  const ByteSource& source_;
  std::vector<std::byte> block_;
  int64_t offset_ = 0;
  int64_t first_offset_ = 0;
  bool between_members_ = false;
  z_stream state_{};
};

}  // namespace batchmill
