#pragma once

#include <span>
#include <vector>

#include "chunked/tile_copy.h"

namespace batchmill::chunked {

/// What a job's requests must have in common to share decoded chunks.
struct Reader {
  ArrayPtr array;
  size_t row_axis;
  /// False if it has to go through its container's library.
  bool direct;
  std::vector<std::string> members;
};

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

/// The origins of the chunks in the first row of chunks that hold anything of a view.
std::vector<Shape> tiles_of(const View& view, const Shape& chunk);

/// Reads and decodes chunks, and copies their pieces into the targets. Neighbours in a source are
/// fetched in one read of up to `read_bytes`.
void read_chunks(const Reader& reader, std::span<const ChunkWork> work, int64_t read_bytes,
                 Scratch& scratch);

}  // namespace batchmill::chunked
