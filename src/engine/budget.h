#pragma once

#include <vector>

#include "engine/costs.h"

namespace batchmill {

/// The rolling pool's part of a budget.
struct PoolSizes {
  /// 0 if there is no pool.
  int64_t bytes = 0;
  int64_t record_bytes = 0;
  /// The size of the blocks that enter it.
  int64_t block_rows = 0;
  /// How many rows after a block's first use its last one may come, and how many rows before the
  /// first the block may be read.
  int64_t reach = 0;
  int64_t lead = 0;
};

/// One part in so many of a pool is kept for the rows that are needed soonest.
inline constexpr int64_t kPoolMargin = 16;

/// How a loader's memory is divided. Nothing here depends on threads or on where the files lie,
/// because the order of the rows depends on it.
struct Budget {
  int64_t memory = 0;
  /// For batches that are being made or wait to be taken.
  int64_t output = 0;
  /// For all reading threads together, and what one of them needs to decode a chunk.
  int64_t scratch = 0;
  int64_t decode_bytes = 0;
  /// Which columns are decoded once and kept for all epochs.
  std::vector<bool> resident;
  int64_t resident_bytes = 0;
  /// Empty, or which of those are kept as packed records.
  std::vector<bool> packed;
  /// The places that rows are decoded into. Without a pool, one is read while the other is gathered
  /// from, unless there is room for only one.
  int windows = 2;
  int64_t window_bytes = 0;
  PoolSizes pool;
  /// Whether rows are read one by one, so that the windows need not be those of the order.
  bool reads_single_rows = false;
  /// Whether each window is one batch, whose sparse rows are read in the form that it hands out.
  bool reads_batches = false;

  bool packs(size_t column) const { return !packed.empty() && packed[column]; }

  /// The mean bytes that a row takes in a window.
  double row_bytes(const Costs& costs) const;
};

/// What may be kept decoded.
struct Keeping {
  bool anything = true;
  /// Over 1 if so many ranks each read their own blocks, which a resident column would defeat.
  int shards = 1;
  int64_t block_rows = 0;
};

/// Throws ValueError, saying what is needed, if `memory` cannot hold one batch.
Budget divide_memory(int64_t memory, const Costs& costs, const Keeping& keeping);

/// Throws the ValueError for a budget that cannot hold one batch.
[[noreturn]] void refuse_memory(int64_t memory, int64_t batch_rows, int64_t needed);

}  // namespace batchmill
