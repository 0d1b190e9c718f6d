#pragma once

#include <span>
#include <vector>

#include "core/column.h"

namespace batchmill {

/// Rows that one window decodes for the next, because the edge between them cuts large chunks.
/// It is only a cache: it changes no order, and a row that is not here is read as usual.
class ReadAhead {
 public:
  /// Copies the rows of `runs` that it holds of a dense column, and returns the runs that are left.
  /// The runs are in the order of their rows.
  std::vector<Run> give(size_t column, std::span<const Run> runs, const Rows& target) const;

  /// Forgets what it holds, and gets ready for `rows`, which are sorted and fit in `bytes`.
  void start(std::vector<int64_t> rows, int64_t bytes);

  /// Adds the reads of those rows. It holds them once the job has run, so `clear` it if that fails.
  void request(size_t index, const Column& column, ReadJob& job);

  void clear();

 private:
  Arena arena_;
  std::vector<int64_t> rows_;
  std::vector<Run> runs_;
  std::vector<Rows> columns_;
};

/// Those of `rows` that lie in a chunk which `runs` touch, sorted and each once.
std::vector<int64_t> rows_sharing_chunks(const Blocks& chunks, std::span<const Run> runs,
                                         std::vector<int64_t> rows);

}  // namespace batchmill
