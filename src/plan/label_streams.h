#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/sync.h"
#include "plan/mixture.h"
#include "plan/sequence.h"

namespace batchmill {

/// Holds the weight of all epochs so far, whatever number an epoch is given.
using Wide = __int128_t;

/// One label's rows, pass after pass. Its *members* are those rows, numbered from 0 in storage
/// order.
class LabelStream {
 public:
  /// A row of a pass, and the weight of that pass before it.
  struct Place {
    Wide pass = 0;
    int64_t index = 0;
    int64_t weight = 0;
    /// The weight within the pass that it was sought for. It may serve to seek any greater one.
    int64_t sought = 0;
  };

  /// Call it for each of the label's positions in storage order, with the block that holds it.
  void add(int64_t position, int64_t block);

  int64_t rows() const { return gaps_.size(); }
  int64_t position(int64_t member) const { return member + static_cast<int64_t>(gaps_[member]); }

  /// The members in the order of one pass: by blocks if `mixed_rows` of them share a window.
  SequencePtr pass(uint64_t key, int64_t mixed_rows) const;

  /// Where the latest epoch ended, which saves the next from weighing its first pass anew.
  Place last_place(uint64_t seed) const;
  void set_last_place(uint64_t seed, const Place& place) const;

 private:
  bool joins_last_block(int64_t next_position) const;

  /// The rows of other labels before each member. It is constant over a file, and so takes no room.
  PackedIntegers gaps_;
  std::shared_ptr<Blocks> own_blocks_ = std::make_shared<Blocks>();
  int64_t last_block_ = -1;
  mutable Mutex mutex_;
  /// The latest few passes, by their keys.
  mutable std::vector<std::pair<uint64_t, SequencePtr>> latest_;
  mutable uint64_t last_seed_ = 0;
  mutable Place last_place_;
};

/// The streams of all labels of a mixture, which all its epochs share.
struct LabelStreams {
  /// `own_blocks` may be null.
  LabelStreams(std::shared_ptr<const Mixture> own_mixture, std::shared_ptr<const Blocks> own_blocks,
               int64_t own_window_rows);

  int64_t row_at(int64_t position) const { return blocks ? blocks->row_at(position) : position; }

  /// Each label's part of a weight. The parts add up to it, and none falls as it grows.
  std::vector<Wide> divide(Wide weight) const;

  /// Rows [begin, end) of one pass of a label.
  std::vector<int64_t> rows(uint64_t seed, int label, Wide pass, int64_t begin, int64_t end) const;

  std::shared_ptr<const Mixture> mixture;
  std::shared_ptr<const Blocks> blocks;
  int64_t window_rows;
  int64_t all_shares = 0;
  std::vector<LabelStream> of_label;
};

}  // namespace batchmill
