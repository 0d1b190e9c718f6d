#include "plan/weighted.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/random.h"

namespace batchmill {

// Every draw has the chances that the weights give it, but with blocks the draws are not
// independent. If they were, a visit would repeat some rows and miss others, and an epoch would see
// far fewer distinct rows than independent draws over all rows do. So they are spaced evenly, from
// random starts.
class WeightedRows::Draws final : public RowSequence {
 public:
  Draws(std::shared_ptr<const WeightedRows> rows, int64_t count, int64_t visit_rows, int64_t strata,
        uint64_t key)
      : rows_(std::move(rows)),
        count_(count),
        in_visit_(spread_cycle(visit_rows)),
        strata_(spread_cycle(strata)),
        key_(key) {}

  int64_t size() const override { return count_; }

  void append(int64_t begin, int64_t end, std::vector<int64_t>& out) const override {
    const Blocks* blocks = rows_->blocks_.get();
    if (!blocks) {
      const int64_t rows = std::ssize(rows_->before_) - 1;
      for (; begin < end; ++begin) {
        out.push_back(rows_->draw_between(0, rows, Random(key_of(key_, 0, begin)).unit()));
      }
      return;
    }
    const int64_t visit_rows = std::ssize(in_visit_);
    while (begin < end) {
      const int64_t visit = begin / visit_rows;
      const int64_t block = block_of(visit);
      Random random(key_of(key_, 2, visit));
      const int64_t turn = random.below(visit_rows);
      const double offset = random.unit();
      for (const int64_t stop = std::min(end, (visit + 1) * visit_rows); begin < stop; ++begin) {
        const auto step = static_cast<double>(in_visit_[(begin + turn) % visit_rows]);
        out.push_back(
            blocks->row_at(rows_->draw_between(blocks->begin(block), blocks->ends[block],
                                               (step + offset) / static_cast<double>(visit_rows))));
      }
    }
  }

 private:
  int64_t block_of(int64_t visit) const {
    const int64_t stratum = strata_[(key_ % strata_.size() + visit) % strata_.size()];
    // Steps of the golden ratio spread a stratum's visits evenly over it.
    const uint64_t round = visit / strata_.size();
    const uint64_t place = key_of(key_, 1, stratum) + round * kGoldenGamma;
    const double within = static_cast<double>(place >> 11) * 0x1p-53;
    const auto& ends = rows_->ranked_ends_;
    const double weight =
        (static_cast<double>(stratum) + within) / static_cast<double>(strata_.size()) * ends.back();
    return rows_->ranked_[std::upper_bound(ends.begin(), ends.end() - 1, weight) - ends.begin()];
  }

  std::shared_ptr<const WeightedRows> rows_;
  int64_t count_;
  std::vector<int64_t> in_visit_;
  std::vector<int64_t> strata_;
  uint64_t key_;
};

WeightedRows::WeightedRows(std::span<const double> weights, std::span<const int64_t> classes,
                           std::shared_ptr<const Blocks> blocks)
    : blocks_(std::move(blocks)), before_(weights.size() + 1) {
  for (int64_t at = 0; at < std::ssize(weights); ++at) {
    before_[at + 1] = before_[at] + weights[blocks_ ? blocks_->row_at(at) : at];
  }
  if (!blocks_) return;

  // With each class's blocks side by side, equal shares of the weight reach every class.
  std::vector<std::pair<int64_t, int64_t>> by_class;
  for (int64_t block = 0; block < blocks_->count(); ++block) {
    const int64_t begin = blocks_->begin(block);
    const int64_t end = blocks_->ends[block];
    if (before_[end] == before_[begin]) continue;
    std::map<int64_t, double> shares;
    for (int64_t at = begin; at < end && !classes.empty(); ++at) {
      shares[classes[blocks_->row_at(at)]] += weights[blocks_->row_at(at)];
    }
    const auto heaviest =
        std::ranges::max_element(shares, {}, [](const auto& s) { return s.second; });
    by_class.emplace_back(shares.empty() ? 0 : heaviest->first, block);
  }
  std::ranges::sort(by_class);
  double total = 0;
  for (const auto& [code, block] : by_class) {
    total += before_[blocks_->ends[block]] - before_[blocks_->begin(block)];
    ranked_.push_back(block);
    ranked_ends_.push_back(total);
  }
}

int64_t WeightedRows::draw_between(int64_t begin, int64_t end, double unit) const {
  const double low = before_[begin];
  const double high = before_[end];
  // Rounding must not carry a draw to `high`, past the last row that has weight.
  const double weight = std::min(low + unit * (high - low), std::nextafter(high, low));
  const auto first = before_.begin();
  return std::upper_bound(first + begin, first + end, weight) - first - 1;
}

SequencePtr WeightedRows::draws(int64_t count, int64_t visit_rows, int64_t strata,
                                uint64_t key) const {
  // A BlockShuffle may ask for blocks and windows far larger than the epoch.
  const int64_t most = std::max<int64_t>(1, count);
  return std::make_shared<Draws>(shared_from_this(), count,
                                 std::clamp<int64_t>(visit_rows, 1, most),
                                 std::clamp<int64_t>(strata, 1, most), key);
}

}  // namespace batchmill
