#include "core/blocks.h"

#include <algorithm>

namespace batchmill {

Blocks Blocks::regular(int64_t rows, int64_t chunk_rows, int64_t block_rows) {
  const int64_t step =
      std::max<int64_t>(1, (block_rows + chunk_rows / 2) / chunk_rows) * chunk_rows;
  const int64_t parts = std::max<int64_t>(1, (chunk_rows + block_rows / 2) / block_rows);
  Blocks blocks;
  for (int64_t begin = 0; begin < rows; begin += step) {
    for (int64_t part = 1; part <= parts && blocks.rows() < rows; ++part) {
      blocks.ends.push_back(std::min(rows, begin + share(step, part, parts)));
    }
  }
  return blocks;
}

int64_t Blocks::block_at(int64_t position) const {
  return std::ranges::upper_bound(ends, position) - ends.begin();
}

void Blocks::merge_small(int64_t block_rows) {
  std::vector<int64_t> merged;
  int64_t begin = 0;
  int64_t last = 0;
  for (const int64_t end : ends) {
    if (end == last) continue;
    if (last > begin && (end - begin) - block_rows > block_rows - (last - begin)) {
      merged.push_back(last);
      begin = last;
    }
    last = end;
  }
  if (last > begin) merged.push_back(last);
  ends = std::move(merged);
}

}  // namespace batchmill
