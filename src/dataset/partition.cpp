#include "batchmill/partition.h"

#include <algorithm>
#include <cmath>

#include "core/derived_column.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

// Cuts are picked from this many times as many edges, which keeps the ranges near equal.
constexpr int64_t kEdgesPerCut = 8;

Blocks edges_of(const Column* column, int64_t rows, int64_t count) {
  const int64_t wanted = std::max<int64_t>(1, rows / count / kEdgesPerCut);
  if (column) {
    const auto chunk = static_cast<int64_t>(std::ceil(column->layout().chunk_rows));
    Blocks blocks = column->blocks(std::max(wanted, chunk));
    // A view that reorders its rows has no range that keeps to a chunk.
    if (!blocks.order || std::ranges::is_sorted(*blocks.order)) return blocks;
  }
  return Blocks::regular(rows, 1, wanted);
}

}  // namespace

std::vector<Partition> partition(const Dataset& dataset, int64_t count) {
  if (count < 1) fail<ValueError>("expected 1 or more partitions, found {}", count);
  const int64_t rows = dataset.size();
  if (rows == 0) return {};
  count = std::min(count, rows);

  double row_bytes = 0;
  double most_bytes = 0;
  const Column* largest = nullptr;
  for (const NamedColumn& named : dataset.table().columns) {
    const double bytes = mean_row_bytes(*named.column);
    row_bytes += bytes;
    if (named.column->layout().in_memory || bytes <= most_bytes) continue;
    most_bytes = bytes;
    largest = named.column.get();
  }

  const Blocks blocks = edges_of(largest, rows, count);
  std::vector<Partition> partitions;
  for (int64_t part = 1, begin = 0; begin < rows; ++part) {
    const int64_t ideal = share(rows, part, count);
    const int64_t block = blocks.block_at(ideal - 1);
    const int64_t before = blocks.begin(block);
    const int64_t end = ideal - before < blocks.ends[block] - ideal ? before : blocks.ends[block];
    if (end <= begin) continue;
    partitions.push_back({begin, end, std::llround(row_bytes * static_cast<double>(end - begin))});
    begin = end;
  }
  return partitions;
}

}  // namespace batchmill
