#include "plan/sequence.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/random.h"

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

// A Feistel network permutes the next power of two, and is applied again until it lands on a row.
class ExactOrder final : public RowSequence {
 public:
  ExactOrder(int64_t rows, uint64_t key)
      : rows_(rows),
        // Over fewer bits, the network reaches some permutations more often than others.
        bits_(std::max<int>(
            8, std::bit_width(static_cast<uint64_t>(std::max<int64_t>(rows, 1) - 1)))) {
    for (size_t round = 0; round < keys_.size(); ++round) keys_[round] = key_of(key, round);
  }

  int64_t size() const override { return rows_; }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    for (int64_t position = begin; position < end; ++position) {
      uint64_t row = permute(position);
      while (std::cmp_greater_equal(row, rows_)) row = permute(row);
      out.push_back(static_cast<int64_t>(row));
    }
  }

 private:
  uint64_t permute(uint64_t value) const {
    const int low_bits = bits_ / 2;
    const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
    const uint64_t high_mask = (uint64_t{1} << (bits_ - low_bits)) - 1;
    uint64_t low = value & low_mask;
    uint64_t high = value >> low_bits;
    for (size_t round = 0; round < keys_.size(); round += 2) {
      high = (high + mix(low + keys_[round])) & high_mask;
      low = (low + mix(high + keys_[round + 1])) & low_mask;
    }
    return high << low_bits | low;
  }

  int64_t rows_;
  int bits_;
  std::array<uint64_t, 8> keys_{};
};

class BlockOrder final : public RowSequence {
 public:
  BlockOrder(std::shared_ptr<const Blocks> blocks, int64_t strata, Random& random)
      : blocks_(std::move(blocks)) {
    const int64_t count = blocks_->count();
    strata = std::clamp<int64_t>(strata, 1, count);
    std::vector<int64_t> pool(count);
    std::iota(pool.begin(), pool.end(), 0);
    const auto stratum = [&](int64_t index) {
      const int64_t first = share(count, index, strata);
      return std::span(pool).subspan(first, share(count, index + 1, strata) - first);
    };
    for (int64_t index = 0; index < strata; ++index) random.shuffle(stratum(index));
    const std::vector<int64_t> cycle = spread_cycle(strata);
    // Some strata have a block fewer than others. They sit out in turn; were they all to sit out
    // the last round, it would miss parts of the data.
    const int64_t rounds = ceil_div(count, strata);
    std::vector<int64_t> idle_round(strata);
    for (int64_t index = 0, turn = random.below(rounds); index < strata; ++index) {
      idle_round[index] = std::ssize(stratum(index)) < rounds ? turn++ % rounds : rounds;
    }
    for (int64_t round = 0; round < rounds; ++round) {
      for (const int64_t index : cycle) {
        if (round == idle_round[index]) continue;
        const int64_t block = stratum(index)[round - (round > idle_round[index] ? 1 : 0)];
        dealt_.push_back(block);
        starts_.push_back(starts_.back() + blocks_->ends[block] - blocks_->begin(block));
      }
    }
  }

  int64_t size() const override { return starts_.back(); }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    for (auto turn = std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1; begin < end;
         ++turn) {
      const int64_t shift = blocks_->begin(dealt_[turn]) - starts_[turn];
      for (const int64_t stop = std::min(end, starts_[turn + 1]); begin < stop; ++begin) {
        out.push_back(blocks_->row_at(begin + shift));
      }
    }
  }

 private:
  std::shared_ptr<const Blocks> blocks_;
  std::vector<int64_t> dealt_;
  std::vector<int64_t> starts_{0};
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

SequencePtr exact_order(int64_t rows, uint64_t key) {
  return std::make_shared<ExactOrder>(rows, key);
}

SequencePtr block_order(std::shared_ptr<const Blocks> blocks, int64_t strata, uint64_t key) {
  const int64_t rows = blocks->rows();
  if (rows == 0) return stored_order(0);
  Random random(key);
  const auto dealt = std::make_shared<BlockOrder>(std::move(blocks), strata, random);
  // Starting at any row gives every row the same chance of being in a tail that is dropped.
  const int64_t start = random.below(rows);
  return chain({part_of(dealt, start, rows), part_of(dealt, 0, start)});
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
