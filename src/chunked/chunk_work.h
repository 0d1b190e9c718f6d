#pragma once

#include <span>
#include <vector>

#include "chunked/tile_copy.h"

namespace batchmill::chunked {

/// What one column asked of a stored array in one job.
struct Request {
  const View* view;
  Target target;
};

/// Rows of one row of chunks that one request wants.
struct Piece {
  int64_t row;
  int64_t count;
  int64_t slot;
  const Request* request;
};

/// The pieces that are to be taken from the chunk at `origin`, sorted by row.
struct ChunkWork {
  Shape origin;
  std::span<const Piece> pieces;
};

/// h5py cuts colour images into a tile for each channel. Interleaving a pixel's tiles before they
/// are copied is much faster than copying each byte by byte. Returns how many go together, or 1.
int64_t interleaved_planes(const StoredArray& array);

/// Reads and decodes chunks that the array's index finds. Neighbours in a source are fetched in one
/// read of up to `read_bytes`.
void read_chunks_directly(const StoredArray& array, std::span<const ChunkWork> work,
                          int64_t read_bytes, Scratch& scratch);

/// The same through the container's library, for the leaf at `members`.
void read_chunks_through_library(const StoredArray& array, const std::vector<std::string>& members,
                                 std::span<const ChunkWork> work, Scratch& scratch);

}  // namespace batchmill::chunked
