#include <algorithm>
#include <array>
#include <bit>

#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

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

}  // namespace

Sampling exact_sampling(const Population& population) {
  return {
      [rows = population.rows](uint64_t key) { return std::make_shared<ExactOrder>(rows, key); },
      "exact shuffle"};
}

}  // namespace batchmill
