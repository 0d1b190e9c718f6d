#include <algorithm>
#include <numeric>

#include "core/executor.h"
#include "core/extents.h"
#include "core/host.h"
#include "core/random.h"
#include "core/sync.h"
#include "plan/mixing.h"
#include "plan/mixture.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

// The weight of all epochs so far, whatever number an epoch is given.
using Wide = __int128_t;

// A place in a label's stream: a row of a pass, and the weight of that pass before it.
struct Place {
  Wide pass = 0;
  int64_t index = 0;
  int64_t weight = 0;
  // The weight within the pass that it was sought for. It may serve to seek any greater one.
  int64_t sought = 0;
};

// One label's rows, pass after pass.
class Stream {
 public:
  // Call it for each of the label's positions in storage order, with the block that holds it.
  void add(int64_t position, int64_t block) {
    if (std::exchange(last_block_, block) != block && !joins_last_block(position)) {
      own_blocks_->ends.push_back(0);
    }
    gaps_.push_back(position - rows());
    own_blocks_->ends.back() = rows();
  }

  int64_t rows() const { return gaps_.size(); }
  int64_t position(int64_t member) const { return member + static_cast<int64_t>(gaps_[member]); }

  // The members in the order of one pass: by blocks if `mixed_rows` of them share a window.
  SequencePtr pass(uint64_t key, int64_t mixed_rows) const {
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

  // Where the latest epoch ended, which saves the next from weighing its first pass anew.
  Place bookmark(uint64_t seed) const {
    const std::lock_guard lock(mutex_);
    return seed == bookmark_seed_ ? bookmark_ : Place{};
  }
  void set_bookmark(uint64_t seed, const Place& place) const {
    const std::lock_guard lock(mutex_);
    bookmark_seed_ = seed;
    bookmark_ = place;
  }

 private:
  // A scattered label has a row or two in each block, and a list of those would outweigh its rows.
  bool joins_last_block(int64_t next_position) const {
    constexpr int64_t kFewBlocks = 256;
    constexpr int64_t kEnoughRows = 32;
    if (own_blocks_->count() < kFewBlocks) return false;
    const int64_t first = own_blocks_->begin(own_blocks_->count() - 1);
    const int64_t held = rows() - first;
    return held < kEnoughRows && 4 * held <= next_position - position(first);
  }

  // The rows of other labels before each member. It is constant over a file, and so takes no room.
  PackedIntegers gaps_;
  std::shared_ptr<Blocks> own_blocks_ = std::make_shared<Blocks>();
  int64_t last_block_ = -1;
  mutable Mutex mutex_;
  mutable std::vector<std::pair<uint64_t, SequencePtr>> latest_;
  mutable uint64_t bookmark_seed_ = 0;
  mutable Place bookmark_;
};

// What all epochs share.
struct Streams {
  // `own_blocks` may be null.
  Streams(std::shared_ptr<const Mixture> own_mixture, std::shared_ptr<const Blocks> own_blocks,
          int64_t own_window_rows)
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

  int64_t row_at(int64_t position) const { return blocks ? blocks->row_at(position) : position; }

  // Each label's part of a weight. The parts add up to it, and none falls as it grows.
  std::vector<Wide> divide(Wide weight) const {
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

  // Rows [begin, end) of one pass of a label.
  std::vector<int64_t> rows(uint64_t seed, int label, Wide pass, int64_t begin, int64_t end) const {
    const Stream& stream = of_label[label];
    const int64_t own_share = mixture->parts()[label].share;
    const int64_t mixed =
        blocks ? std::max<int64_t>(1, share(window_rows, own_share, all_shares)) : 0;
    std::vector<int64_t> rows;
    rows.reserve(end - begin);
    stream.pass(key_of(seed, label, pass, 0), mixed)->append(begin, end, rows);
    for (int64_t& row : rows) row = row_at(stream.position(row));
    return rows;
  }

  std::shared_ptr<const Mixture> mixture;
  std::shared_ptr<const Blocks> blocks;
  int64_t window_rows;
  int64_t all_shares = 0;
  std::vector<Stream> of_label;
};

// Goes along a label's stream by tokens.
class Walker {
 public:
  Walker(const Streams& streams, uint64_t seed, int label)
      : streams_(streams),
        seed_(seed),
        label_(label),
        at_(streams.of_label[label].bookmark(seed)) {}

  const Place& place() const { return at_; }

  // The number of rows that have their middle within the stream's first `weight`.
  Wide rows_within(Wide weight) {
    constexpr int64_t kAtOnce = 1024;
    const Mixture::Part& part = streams_.mixture->parts()[label_];
    const auto offset = static_cast<int64_t>(weight % part.tokens);
    if (at_.pass != weight / part.tokens || at_.sought > offset) {
      at_ = {weight / part.tokens};
      ahead_.clear();
    }
    at_.sought = offset;
    for (; at_.index < part.rows; ++at_.index) {
      if (ahead_.empty()) {
        check_interrupt();
        ahead_ = streams_.mixture->weigh(streams_.rows(seed_, label_, at_.pass, at_.index,
                                                       std::min(part.rows, at_.index + kAtOnce)));
        std::ranges::reverse(ahead_);
      }
      if (2 * at_.weight + ahead_.back() > 2 * offset) break;
      at_.weight += ahead_.back();
      ahead_.pop_back();
    }
    return at_.pass * part.rows + at_.index;
  }

 private:
  const Streams& streams_;
  uint64_t seed_;
  int label_;
  Place at_;
  // The weights of the next rows, the nearest last.
  std::vector<int64_t> ahead_;
};

// An epoch is cut into *slices* of equal weight, so that any of them can be made alone. A slice has
// a stretch of each stream.
class MixedEpoch {
 public:
  MixedEpoch(std::shared_ptr<const Streams> streams, int64_t epoch_rows, const EpochSeed& epoch,
             int threads)
      : streams_(std::move(streams)),
        seed_(epoch.seed),
        threads_(threads),
        weight_(mixture().epoch_weight(epoch_rows)),
        earlier_(Wide{weight_} * epoch.epoch),
        slices_(ceil_div(epoch_rows, std::max(1024, 16 * mixture().labels()))) {
    if (mixture().counts_tokens()) walk();
    const std::vector<Wide> first = edge(0);
    rows_before_ = std::reduce(first.begin(), first.end());
  }

  int64_t size() const { return start(slices_); }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const {
    constexpr int64_t kRowsATask = 16'384;
    const int64_t tasks = std::max<int64_t>(1, (end - begin) / kRowsATask);
    out.resize(out.size() + (end - begin));
    int64_t* const items = out.data() + out.size() - (end - begin);
    parallel_for(tasks, threads_, [&](int64_t task) {
      const int64_t first = share(end - begin, task, tasks);
      write(begin + first, begin + share(end - begin, task + 1, tasks), items + first);
    });
  }

 private:
  struct Slice {
    int64_t begin;
    Draws draws;
    int64_t end() const { return begin + std::ssize(draws); }
  };

  const Mixture& mixture() const { return *streams_->mixture; }

  void write(int64_t begin, int64_t end, int64_t* out) const {
    std::unique_lock lock(mutex_);
    std::shared_ptr<const Slice> slice = latest_;
    lock.unlock();
    while (begin < end) {
      if (!slice || begin < slice->begin || begin >= slice->end()) slice = slice_at(begin);
      for (const int64_t stop = std::min(end, slice->end()); begin < stop; ++begin) {
        *out++ = slice->draws[begin - slice->begin].id;
      }
    }
    lock.lock();
    latest_ = std::move(slice);
  }

  std::vector<Wide> weights_before(int64_t slice) const {
    return streams_->divide(earlier_ + share(weight_, slice, slices_));
  }

  void walk() {
    for (int64_t slice = 0; slice <= slices_; ++slice) edges_.push_back(weights_before(slice));
    const bool is_worth_threads = slices_ >= 16;
    parallel_for(mixture().labels(), is_worth_threads ? threads_ : 1, [&](int64_t label) {
      Walker walker(*streams_, seed_, static_cast<int>(label));
      for (std::vector<Wide>& edge : edges_) edge[label] = walker.rows_within(edge[label]);
      streams_->of_label[label].set_bookmark(seed_, walker.place());
    });
  }

  // The rows of each stream before a slice.
  std::vector<Wide> edge(int64_t slice) const {
    return edges_.empty() ? weights_before(slice) : edges_[slice];
  }

  int64_t start(int64_t slice) const {
    if (edges_.empty()) return share(weight_, slice, slices_);
    return static_cast<int64_t>(std::reduce(edges_[slice].begin(), edges_[slice].end()) -
                                rows_before_);
  }

  Draws draws_of(int label, Wide begin, Wide end) const {
    const int64_t all = streams_->of_label[label].rows();
    Draws draws;
    draws.reserve(static_cast<size_t>(end - begin));
    while (begin < end) {
      const Wide pass = begin / all;
      const auto first = static_cast<int64_t>(begin % all);
      const auto count = static_cast<int64_t>(std::min<Wide>(all - first, end - begin));
      const std::vector<int64_t> rows = streams_->rows(seed_, label, pass, first, first + count);
      const std::vector<int64_t> weights = mixture().weigh(rows);
      const int64_t mark = pass % 2 == 1 ? kOddPass : 0;
      for (int64_t i = 0; i < count; ++i) draws.push_back({rows[i] | mark, weights[i]});
      begin += count;
    }
    return draws;
  }

  std::shared_ptr<const Slice> slice_at(int64_t position) const {
    int64_t slice = 0;
    for (int64_t after = slices_; after - slice > 1;) {
      const int64_t middle = std::midpoint(slice, after);
      (start(middle) <= position ? slice : after) = middle;
    }
    const std::vector<Wide> begins = edge(slice);
    const std::vector<Wide> ends = edge(slice + 1);
    std::vector<Draws> lists(mixture().labels());
    for (int label = 0; label < mixture().labels(); ++label) {
      lists[label] = draws_of(label, begins[label], ends[label]);
    }
    return std::make_shared<const Slice>(Slice{start(slice), interleave(lists)});
  }

  std::shared_ptr<const Streams> streams_;
  uint64_t seed_;
  int threads_;
  int64_t weight_;
  Wide earlier_;
  int64_t slices_;
  // Empty if each row weighs 1.
  std::vector<std::vector<Wide>> edges_;
  Wide rows_before_ = 0;
  mutable Mutex mutex_;
  mutable std::shared_ptr<const Slice> latest_;
};

}  // namespace

Sampling share_sampling(Sampling base, const Order& order, const Population& population) {
  const std::shared_ptr<const Mixture>& mixture = base.mixture = population.mixture;
  const auto streams = std::make_shared<const Streams>(mixture, base.blocks, order.window_rows);
  // Few, since several sections may be planned at once.
  const int threads = std::min(4, population.options.threads.value_or(usable_threads()));
  base.rows = [streams, threads, rows = population.rows](const EpochSeed& seed) {
    const auto epoch = std::make_shared<const MixedEpoch>(streams, rows, seed, threads);
    return sequence_of(epoch->size(), std::bind_front(&MixedEpoch::append, epoch));
  };
  base.text = fmt::format("{}, by {}", mixture->text(population.rows), base.text);
  base.identify = [mixture, rows = population.options.epoch_rows](Fingerprint& print) {
    if (rows) print["epoch_rows"] = std::to_string(*rows);
    print["shares"] = digest_text(mixture->shares_digest());
    print["unit of the shares"] = mixture->counts_tokens() ? "tokens" : "rows";
    print["labels or lengths of the mixture"] = digest_text(mixture->rows_digest());
  };
  return base;
}

}  // namespace batchmill
