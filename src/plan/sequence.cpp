#include "plan/sequence.h"

#include <algorithm>
#include <numeric>

namespace batchmill {
namespace {

class StoredOrder final : public RowSequence {
 public:
  explicit StoredOrder(int64_t rows) : rows_(rows) {}
  int64_t size() const override { return rows_; }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    for (int64_t row = begin; row < end; ++row) out.push_back(row);
  }

 private:
  int64_t rows_;
};

class ListedOrder final : public RowSequence {
 public:
  explicit ListedOrder(std::vector<int64_t> rows) : rows_(std::move(rows)) {}
  int64_t size() const override { return std::ssize(rows_); }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    out.insert(out.end(), rows_.begin() + begin, rows_.begin() + end);
  }

 private:
  std::vector<int64_t> rows_;
};

class Part final : public RowSequence {
 public:
  Part(SequencePtr whole, int64_t begin, int64_t end)
      : whole_(std::move(whole)), begin_(begin), end_(end) {}
  int64_t size() const override { return end_ - begin_; }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    whole_->append(begin_ + begin, begin_ + end, out);
  }

 private:
  SequencePtr whole_;
  int64_t begin_;
  int64_t end_;
};

class Chain final : public RowSequence {
 public:
  explicit Chain(std::vector<SequencePtr> parts) : parts_(std::move(parts)) {
    for (const SequencePtr& part : parts_) starts_.push_back(starts_.back() + part->size());
  }
  int64_t size() const override { return starts_.back(); }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    for (auto i = std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1; begin < end;
         ++i) {
      const int64_t stop = std::min(end, starts_[i + 1]);
      if (stop > begin) parts_[i]->append(begin - starts_[i], stop - starts_[i], out);
      begin = stop;
    }
  }

 private:
  std::vector<SequencePtr> parts_;
  std::vector<int64_t> starts_{0};
};

}  // namespace

SequencePtr stored_order(int64_t rows) { return std::make_shared<StoredOrder>(rows); }

SequencePtr listed_order(std::vector<int64_t> rows) {
  return std::make_shared<ListedOrder>(std::move(rows));
}

SequencePtr part_of(SequencePtr sequence, int64_t begin, int64_t end) {
  return std::make_shared<Part>(std::move(sequence), begin, end);
}

SequencePtr chain(std::vector<SequencePtr> parts) {
  return std::make_shared<Chain>(std::move(parts));
}

std::vector<int64_t> spread_cycle(int64_t count) {
  // Steps of the golden ratio leave the smallest gaps, however few of them are taken.
  int64_t step = std::max<int64_t>(1, share(count, 618'034, 1'000'000));
  while (std::gcd(step, count) != 1) ++step;
  std::vector<int64_t> cycle(count);
  for (int64_t i = 1; i < count; ++i) cycle[i] = (cycle[i - 1] + step) % count;
  return cycle;
}

}  // namespace batchmill
