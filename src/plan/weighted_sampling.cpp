#include <algorithm>
#include <cmath>
#include <map>

#include "core/random.h"
#include "plan/plan.h"
#include "plan/row_weights.h"

namespace batchmill {
namespace {

// Draws go by the running sum of the weights in storage order. It is kept at every kStride-th
// position, and added up again from there, which rounds just as the first time.
struct WeightedRows {
  static constexpr int64_t kStride = 32;

  // `own_blocks` may be null.
  WeightedRows(std::shared_ptr<const RowWeights> own_weights,
               std::shared_ptr<const Blocks> own_blocks)
      : weights(std::move(own_weights)), blocks(std::move(own_blocks)) {
    marks.reserve(weights->rows() / kStride + 1);
    marks.push_back(0);
    while (std::ssize(marks) * kStride <= weights->rows()) {
      const int64_t end = std::ssize(marks) * kStride;
      marks.push_back(add(marks.back(), end - kStride, end));
    }
    if (!blocks) return;

    // With each class's blocks side by side, equal shares of the weight reach every class.
    std::vector<std::pair<int64_t, int64_t>> by_class;
    for (int64_t block = 0; block < blocks->count(); ++block) {
      const int64_t begin = blocks->begin(block);
      const int64_t end = blocks->ends[block];
      if (before(end) == before(begin)) continue;
      std::map<int64_t, double> shares;
      if (const std::optional<Classes>& classes = weights->classes()) {
        for (int64_t at = begin; at < end; ++at) {
          shares[classes->of(blocks->row_at(at))] += weight_at(at);
        }
      }
      const auto heaviest =
          std::ranges::max_element(shares, {}, [](const auto& s) { return s.second; });
      by_class.emplace_back(shares.empty() ? 0 : heaviest->first, block);
    }
    std::ranges::sort(by_class);
    double total = 0;
    for (const auto& [code, block] : by_class) {
      total += before(blocks->ends[block]) - before(blocks->begin(block));
      ranked.push_back(block);
      ranked_ends.push_back(total);
    }
  }

  double weight_at(int64_t at) const { return weights->of(blocks ? blocks->row_at(at) : at); }

  double add(double sum, int64_t begin, int64_t end) const {
    for (; begin < end; ++begin) sum += weight_at(begin);
    return sum;
  }

  // The weight before a position.
  double before(int64_t at) const { return add(marks[at / kStride], at - at % kStride, at); }

  // Positions that have some weight, with the weight before the first and after the last.
  struct Stretch {
    int64_t begin;
    int64_t end;
    double low;
    double high;
  };
  Stretch stretch(int64_t begin, int64_t end) const {
    return {begin, end, before(begin), before(end)};
  }

  int64_t draw(const Stretch& stretch, double unit) const {
    const auto [begin, end, low, high] = stretch;
    // Rounding must not carry a draw to `high`, past the last row that has weight.
    const double weight = std::min(low + unit * (high - low), std::nextafter(high, low));
    const auto first = marks.begin();
    const auto mark =
        std::upper_bound(first + begin / kStride, first + end / kStride + 1, weight) - 1;
    int64_t at = (mark - first) * kStride;
    double sum = *mark + weight_at(at);
    while (sum <= weight) sum += weight_at(++at);
    return at;
  }

  std::shared_ptr<const RowWeights> weights;
  std::shared_ptr<const Blocks> blocks;
  std::vector<double> marks;
  // Blocks with weight, those of one class together, and the weight up to the end of each.
  std::vector<int64_t> ranked;
  std::vector<double> ranked_ends;
};

// Every draw has the chances that the weights give it, but with blocks the draws are not
// independent. If they were, a visit would repeat some rows and miss others, and an epoch would see
// far fewer distinct rows than independent draws over all rows do. So they are spaced evenly, from
// random starts. Any `strata` visits in a row, of `visit_rows` draws each, go one to each equal
// share of the total weight.
SequencePtr draw_in_blocks(const std::shared_ptr<const WeightedRows>& rows, int64_t count,
                           int64_t visit_rows, int64_t strata, uint64_t key) {
  const auto block_of = [rows, key, cycle = spread_cycle(strata)](int64_t visit) {
    const int64_t stratum = cycle[(key % cycle.size() + visit) % cycle.size()];
    // Steps of the golden ratio spread a stratum's visits evenly over it.
    const uint64_t place = key_of(key, 1, stratum) + visit / cycle.size() * kGoldenGamma;
    const double within = static_cast<double>(place >> 11) * 0x1p-53;
    const auto& ends = rows->ranked_ends;
    const double weight =
        (static_cast<double>(stratum) + within) / static_cast<double>(cycle.size()) * ends.back();
    return rows->ranked[std::upper_bound(ends.begin(), ends.end() - 1, weight) - ends.begin()];
  };
  return sequence_of(count, [=, in_visit = spread_cycle(visit_rows)](int64_t begin, int64_t end,
                                                                     auto& out) {
    const Blocks& blocks = *rows->blocks;
    while (begin < end) {
      const int64_t visit = begin / visit_rows;
      const int64_t block = block_of(visit);
      const auto stretch = rows->stretch(blocks.begin(block), blocks.ends[block]);
      Random random(key_of(key, 2, visit));
      const int64_t turn = random.below(visit_rows);
      const double offset = random.unit();
      for (const int64_t stop = std::min(end, (visit + 1) * visit_rows); begin < stop; ++begin) {
        const auto step = static_cast<double>(in_visit[(begin + turn) % visit_rows]);
        const double unit = (step + offset) / static_cast<double>(visit_rows);
        out.push_back(blocks.row_at(rows->draw(stretch, unit)));
      }
    }
  });
}

SequencePtr draw_independently(const std::shared_ptr<const WeightedRows>& rows, int64_t count,
                               uint64_t key) {
  return sequence_of(count, [rows, key](int64_t begin, int64_t end, auto& out) {
    const auto all = rows->stretch(0, rows->weights->rows());
    for (; begin < end; ++begin) {
      out.push_back(rows->draw(all, Random(key_of(key, 0, begin)).unit()));
    }
  });
}

void identify_weights(const LoaderOptions& options, uint64_t digest, Fingerprint& print) {
  if (options.epoch_rows) print["epoch_rows"] = std::to_string(*options.epoch_rows);
  if (options.balance) print["balance field"] = digest_text(key_of_text(*options.balance));
  print[options.weights ? "weights" : "labels to balance"] = digest_text(digest);
}

}  // namespace

Sampling weighted_sampling(Sampling base, const Order& order, const Population& population) {
  // Each window has to visit every class, even if that leaves part of a block unused.
  const int64_t classes = population.weights->used_classes();
  const int64_t visit_rows =
      std::max<int64_t>(1, std::min(order.block_rows, order.window_rows / (2 * classes)));
  const int64_t strata = order.window_rows / visit_rows / classes * classes;
  const auto rows = std::make_shared<const WeightedRows>(population.weights, base.blocks);
  base.rows = [=, count = population.rows](const EpochSeed& seed) {
    const uint64_t key = seed.key();
    if (!rows->blocks) return draw_independently(rows, count, key);
    // A BlockShuffle may ask for blocks and windows far larger than the epoch.
    return draw_in_blocks(rows, count, std::min(visit_rows, count),
                          std::clamp<int64_t>(strata, 1, count), key);
  };
  base.text = fmt::format("{} draws with replacement, by {}",
                          population.options.balance ? "balanced" : "weighted", base.text);
  base.identify = std::bind_front(identify_weights, std::cref(population.options),
                                  population.weights->digest());
  return base;
}

}  // namespace batchmill
