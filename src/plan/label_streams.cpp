#include "plan/label_streams.h"

#include <algorithm>
#include <numeric>

#include "core/extents.h"
#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {

void LabelStream::add(int64_t position, int64_t block) {
  if (std::exchange(last_block_, block) != block && !joins_last_block(position)) {
    own_blocks_->ends.push_back(0);
  }
  gaps_.push_back(position - rows());
  own_blocks_->ends.back() = rows();
}

// A scattered label has a row or two in each block, and a list of those would outweigh its rows.
bool LabelStream::joins_last_block(int64_t next_position) const {
  constexpr int64_t kFewBlocks = 256;
  constexpr int64_t kEnoughRows = 32;
  if (own_blocks_->count() < kFewBlocks) return false;
  const int64_t first = own_blocks_->begin(own_blocks_->count() - 1);
  const int64_t held = rows() - first;
  return held < kEnoughRows && 4 * held <= next_position - position(first);
}

SequencePtr LabelStream::pass(uint64_t key, int64_t mixed_rows) const {
  constexpr int64_t kFewRows = 128;
  constexpr size_t kKept = 8;
  const std::lock_guard lock(mutex_);
  for (const auto& [kept_key, members] : latest_) {
    if (kept_key == key) return members;
  }
  SequencePtr members;
  if (mixed_rows > 0) {
    members = block_order(own_blocks_, mixed_rows, key);
  } else if (rows() > kFewRows) {
    members = exact_order(rows(), key);
  } else {
    std::vector<int64_t> all(rows());
    std::iota(all.begin(), all.end(), 0);
    Random(key).shuffle(all);
    members = listed_order(std::move(all));
  }
  if (latest_.size() == kKept) latest_.erase(latest_.begin());
  return latest_.emplace_back(key, members).second;
}

LabelStream::Place LabelStream::last_place(uint64_t seed) const {
  const std::lock_guard lock(mutex_);
  return seed == last_seed_ ? last_place_ : Place{};
}

void LabelStream::set_last_place(uint64_t seed, const Place& place) const {
  const std::lock_guard lock(mutex_);
  last_seed_ = seed;
  last_place_ = place;
}

LabelStreams::LabelStreams(std::shared_ptr<const Mixture> own_mixture,
                           std::shared_ptr<const Blocks> own_blocks, int64_t own_window_rows)
    : mixture(std::move(own_mixture)),
      blocks(std::move(own_blocks)),
      window_rows(own_window_rows),
      of_label(mixture->labels()) {
  for (const Mixture::Part& part : mixture->parts()) all_shares += part.share;
  int64_t block = 0;
  scan_rows(mixture->rows(), [&](std::span<const int64_t> positions) {
    for (const int64_t position : positions) {
      while (blocks && blocks->ends[block] <= position) ++block;
      const int label = mixture->label_of(row_at(position));
      if (label >= 0) of_label[label].add(position, block);
    }
    return true;
  });
}

std::vector<Wide> LabelStreams::divide(Wide weight) const {
  std::vector<Wide> parts;
  int64_t shares = all_shares;
  for (const Mixture::Part& part : mixture->parts()) {
    parts.push_back(weight / shares * part.share +
                    (weight % shares * part.share + shares / 2) / shares);
    weight -= parts.back();
    shares -= part.share;
  }
  return parts;
}

std::vector<int64_t> LabelStreams::rows(uint64_t seed, int label, Wide pass, int64_t begin,
                                        int64_t end) const {
  const LabelStream& stream = of_label[label];
  const int64_t own_share = mixture->parts()[label].share;
  const int64_t mixed =
      blocks ? std::max<int64_t>(1, share(window_rows, own_share, all_shares)) : 0;
  std::vector<int64_t> rows;
  rows.reserve(end - begin);
  stream.pass(key_of(seed, label, pass, 0), mixed)->append(begin, end, rows);
  for (int64_t& row : rows) row = row_at(stream.position(row));
  return rows;
}

}  // namespace batchmill
