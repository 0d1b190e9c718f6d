#pragma once

#include <cmath>
#include <vector>

#include "collate/collator.h"
#include "engine/waiting_rows.h"
#include "plan/plan.h"

namespace batchmill {

/// What one column weighs, from metadata and row lengths alone.
struct ColumnCost {
  Layout layout;
  bool is_dense = true;
  /// All its rows, decoded.
  int64_t bytes = 0;
  double row_bytes = 0;
  /// The same as a record. It is less only for sparse rows, and once a sample was read.
  double record_bytes = 0;
  /// The most that one batch can hold of it.
  Extent worst;
  /// Whether its rows differ with each use, so that none can be kept.
  bool is_drawn = false;

  int64_t chunk_rows() const { return std::llround(layout.chunk_rows); }
  bool shares_chunks() const { return layout.chunk_rows >= 1.5; }
  /// Whether reading a row costs more than seeking to it.
  bool has_large_rows() const { return row_bytes >= 16 * kKiB; }
  /// How many blocks each chunk is split over, and so decoded for.
  double blocks_a_chunk(double block_rows) const { return layout.chunk_rows / block_rows; }
};

/// The weight of the largest possible batch, and of each column that a Collator reads.
struct Costs {
  int64_t rows = 0;
  /// The rows in a usual batch.
  int64_t batch_rows = 0;
  /// The largest batch, decoded with its bookkeeping, and as it is handed out.
  int64_t batch_input = 0;
  int64_t batch_output = 0;
  std::vector<ColumnCost> columns;
  WaitingRows waiting;

  /// The column whose storage the blocks follow: the heaviest, and on disk if any is.
  size_t heaviest() const;
};

Costs measure_costs(const Collator& collator, int64_t rows, const Batching& batching);

/// What a window spends on each row besides its values, when it reads `columns` columns.
constexpr int64_t bookkeeping_bytes(int64_t columns) { return 56 + 32 * columns; }

/// What a window spends on each batch and column, whatever the rows.
inline constexpr int64_t kBytesPerBatch = 256;

/// What `rows` rows of a column take in a window.
int64_t window_bytes(const Column& column, const ColumnCost& cost, int64_t rows, int64_t elements);

}  // namespace batchmill
