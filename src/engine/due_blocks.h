#pragma once

#include <cmath>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/setup.h"

namespace batchmill {

/// A batch whose rows are coming into the pool.
struct PooledBatch {
  std::shared_ptr<const Request> request;
  /// The rows in all earlier batches of this run: the pool's measure of time.
  int64_t time = 0;
  /// Where each row lies, and how many are not there yet.
  std::vector<const std::byte*> records;
  int64_t missing = 0;
  /// Rows that a full pool could not take.
  std::vector<Buffer> spilled;
  std::exception_ptr error;
  bool gathered = false;
};

/// A row that a batch needs.
struct Use {
  int64_t row;
  PooledBatch* batch;
  std::uint32_t place;
  /// What the row takes while it is decoded.
  float bytes;

  int64_t time() const { return batch->time; }
};

/// The uses of rows that have still to be decoded, by block, and the blocks by their first use.
class DueBlocks {
 public:
  explicit DueBlocks(std::shared_ptr<const Blocks> blocks);

  /// Any thread may call this one.
  int64_t block_of(int64_t row) const;

  void add(int64_t block, const Use& use);

  /// Adds uses that are to be read by themselves.
  void add_apart(std::span<const Use> uses);

  /// The time of the earliest use, or the largest number if there is none.
  int64_t first_time() const { return due_.empty() ? INT64_MAX : due_.begin()->first.first; }

  /// What the rows of that use's block take while they are decoded.
  int64_t first_bytes() const { return std::llround(due_.begin()->second->bytes); }

  /// Removes the uses of the blocks that are due first, up to the time `last`: one block, and more
  /// while they fit in `bytes`. Of a block that passes `most_bytes`, the latest uses stay.
  std::vector<Use> take(int64_t last, int64_t bytes, int64_t most_bytes);

 private:
  struct Block {
    std::vector<Use> uses;
    int64_t first_time = INT64_MAX;
    double bytes = 0;
  };

  std::shared_ptr<const Blocks> blocks_;
  /// The block of each row, if blocks are not stretches of rows.
  std::vector<std::uint32_t> block_by_row_;
  /// Uses that are apart have negative numbers.
  std::unordered_map<int64_t, Block> by_number_;
  int64_t last_apart_ = 0;
  /// By first time and number.
  std::map<std::pair<int64_t, int64_t>, Block*> due_;
};

}  // namespace batchmill
