#include <numeric>

#include "core/random.h"
#include "dataset/transposed_column.h"

namespace batchmill {

// Scattered rows cost no more than neighbours, so each block is a sample of the whole matrix.
Blocks scattered_blocks(int64_t rows, int64_t block_rows) {
  Blocks blocks = Blocks::regular(rows, 1, block_rows);
  if (blocks.count() < 2) return blocks;
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  Random(key_of(rows)).shuffle(order);
  blocks.order = std::make_shared<const std::vector<int64_t>>(std::move(order));
  return blocks;
}

// The pool can decode two usual blocks at once. Scattering takes 12 bytes for each row of the whole
// dataset, so it is only for a matrix whose own order matters.
Blocks transposed_blocks(int64_t rows, int64_t block_rows) {
  constexpr int64_t kMostParts = 4;
  const int64_t parts = ceil_div(ceil_div(rows, 2), block_rows);
  if (parts > kMostParts) return scattered_blocks(rows, block_rows);
  Blocks blocks;
  for (int64_t part = 1; part <= parts; ++part) blocks.ends.push_back(share(rows, part, parts));
  return blocks;
}

}  // namespace batchmill
