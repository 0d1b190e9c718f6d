#pragma once

#include <span>
#include <string>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

/// Where a chunk's bytes are: all of a source, or a range of one.
struct ChunkPlace {
  /// Null for a chunk that was never written, which reads as the array's fill value.
  SourcePtr source;
  /// Within the source. Without filters, it holds at least the chunk's rows that the array has.
  ByteRange range;
  /// The chunk needs all of the array's filters but those whose bit is set here.
  std::uint32_t skipped_filters = 0;
};

/// Finds the chunks of one array. It is safe on any thread.
class ChunkIndex {
 public:
  virtual ~ChunkIndex() = default;

  /// The places of the chunks whose first elements are at `origins`, which may come in any order.
  /// They are asked for together so that a remote index can be fetched together. Throws an Error
  /// that names the array where it cannot tell: a chunk is never called unwritten on a guess.
  virtual std::vector<ChunkPlace> locate(std::span<const Shape> origins) const = 0;

  /// The same for chunks that will be read whole, which a server can send as it is asked for them.
  virtual std::vector<ChunkPlace> locate_whole(std::span<const Shape> origins) const {
    return locate(origins);
  }

  /// What its container calls the chunk at `origin`, if chunks have names there.
  virtual std::string name_of(const Shape& /*origin*/) const { return {}; }
};

}  // namespace batchmill
