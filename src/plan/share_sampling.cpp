// An epoch of a mixture: the next stretch of each label's stream, all interleaved.

#include <algorithm>
#include <numeric>

#include "core/executor.h"
#include "core/host.h"
#include "core/sync.h"
#include "plan/label_streams.h"
#include "plan/mixing.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

// Goes along a label's stream by tokens.
class Walker {
 public:
  Walker(const LabelStreams& streams, uint64_t seed, int label)
      : streams_(streams),
        seed_(seed),
        label_(label),
        at_(streams.of_label[label].last_place(seed)) {}

  const LabelStream::Place& place() const { return at_; }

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
  const LabelStreams& streams_;
  uint64_t seed_;
  int label_;
  LabelStream::Place at_;
  // The weights of the next rows, the nearest last.
  std::vector<int64_t> ahead_;
};

// An epoch is cut into *slices* of equal weight, so that any of them can be made alone. A slice has
// a stretch of each stream.
class MixedEpoch {
 public:
  MixedEpoch(std::shared_ptr<const LabelStreams> streams, int64_t epoch_rows,
             const EpochSeed& epoch, int threads)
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
      streams_->of_label[label].set_last_place(seed_, walker.place());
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

  std::shared_ptr<const LabelStreams> streams_;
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
  const auto streams =
      std::make_shared<const LabelStreams>(mixture, base.blocks, order.window_rows);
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
