#pragma once

#include <memory>
#include <vector>

#include "core/base.h"

namespace batchmill {

/// A partition of rows into blocks that are cheap to read whole.
struct Blocks {
  /// Where each block ends, exclusive, as a position in storage order. Strictly increasing.
  std::vector<int64_t> ends;
  /// The row at each position in storage order; null if that is the position itself.
  std::shared_ptr<const std::vector<int64_t>> order;

  /// Blocks of about `block_rows` over rows stored in chunks of `chunk_rows`: whole chunks, or
  /// equal parts of one where a chunk is larger than a block.
  static Blocks regular(int64_t rows, int64_t chunk_rows, int64_t block_rows);

  int64_t count() const { return std::ssize(ends); }
  int64_t rows() const { return ends.empty() ? 0 : ends.back(); }
  int64_t begin(int64_t block) const { return block == 0 ? 0 : ends[block - 1]; }
  int64_t row_at(int64_t position) const { return order ? (*order)[position] : position; }

  /// The block that holds a position.
  int64_t block_at(int64_t position) const;

  /// Drops empty blocks, and joins neighbours as long as that brings them nearer to `block_rows`.
  void merge_small(int64_t block_rows);
};

}  // namespace batchmill
