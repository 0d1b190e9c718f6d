#pragma once

#include "cache/folder.h"
#include "codec/packed_row.h"
#include "core/column.h"

namespace batchmill::cache {

/// What a fill may use.
struct Means {
  /// For decoded rows. A row that is larger is still read.
  int64_t memory = 0;
  int threads = 1;
  int64_t read_bytes = 512 * kKiB;
  bool progress = false;
};

/// Stores the rows of `column` that the folder lacks, decoding each chunk about once, until the
/// folder takes no more. Processes that do this at once share the work. It adds to `traffic`, and
/// throws what reading the column throws. Returns whether the folder then has all the rows.
bool fill(const CacheFolderPtr& folder, const ColumnPtr& column, codec::Unselected unselected,
          const Means& means, Traffic& traffic);

}  // namespace batchmill::cache
