#include "engine/due_blocks.h"

#include <algorithm>

namespace batchmill {

DueBlocks::DueBlocks(std::shared_ptr<const Blocks> blocks) : blocks_(std::move(blocks)) {
  if (!blocks_->order) return;
  block_by_row_.resize(blocks_->rows());
  for (int64_t block = 0; block < blocks_->count(); ++block) {
    for (int64_t at = blocks_->begin(block); at < blocks_->ends[block]; ++at) {
      block_by_row_[blocks_->row_at(at)] = static_cast<std::uint32_t>(block);
    }
  }
}

int64_t DueBlocks::block_of(int64_t row) const {
  return blocks_->order ? block_by_row_[row] : blocks_->block_at(row);
}

void DueBlocks::add(int64_t number, const Use& use) {
  Block& block = by_number_[number];
  block.uses.push_back(use);
  block.bytes += use.bytes;
  if (use.time() >= block.first_time) return;
  due_.erase({std::exchange(block.first_time, use.time()), number});
  due_[{use.time(), number}] = &block;
}

void DueBlocks::add_apart(std::span<const Use> uses) {
  --last_apart_;
  for (const Use& use : uses) add(last_apart_, use);
}

std::vector<Use> DueBlocks::take(int64_t last, int64_t bytes, int64_t most_bytes) {
  std::vector<Use> taken;
  for (auto room = static_cast<double>(bytes); first_time() <= last;) {
    const auto [time, number] = due_.begin()->first;
    Block& block = *due_.begin()->second;
    if (!taken.empty() && (number < 0 || block.bytes > room)) break;
    room -= block.bytes;
    const bool too_large = block.bytes > static_cast<double>(most_bytes);
    std::vector<Use> uses = std::move(block.uses);
    due_.erase(due_.begin());
    by_number_.erase(number);
    if (too_large) std::ranges::stable_sort(uses, {}, &Use::time);
    auto left = static_cast<double>(most_bytes);
    for (const Use& use : uses) {
      left -= use.bytes;
      if (too_large && left < 0 && use.time() > time) {
        add(number, use);
      } else {
        taken.push_back(use);
      }
    }
    if (number < 0 || too_large) break;
  }
  return taken;
}

}  // namespace batchmill
