#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>

#include "core/labels.h"
#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

struct WeightedRows {
  // Weights are finite and not negative, with a positive sum. `classes` is empty, or has a code for
  // each row. `own_blocks` may be null.
  WeightedRows(std::span<const double> weights, std::span<const int64_t> classes,
               std::shared_ptr<const Blocks> own_blocks)
      : blocks(std::move(own_blocks)), before(weights.size() + 1) {
    for (int64_t at = 0; at < std::ssize(weights); ++at) {
      before[at + 1] = before[at] + weights[blocks ? blocks->row_at(at) : at];
    }
    if (!blocks) return;

    // With each class's blocks side by side, equal shares of the weight reach every class.
    std::vector<std::pair<int64_t, int64_t>> by_class;
    for (int64_t block = 0; block < blocks->count(); ++block) {
      const int64_t begin = blocks->begin(block);
      const int64_t end = blocks->ends[block];
      if (before[end] == before[begin]) continue;
      std::map<int64_t, double> shares;
      for (int64_t at = begin; at < end && !classes.empty(); ++at) {
        shares[classes[blocks->row_at(at)]] += weights[blocks->row_at(at)];
      }
      const auto heaviest =
          std::ranges::max_element(shares, {}, [](const auto& s) { return s.second; });
      by_class.emplace_back(shares.empty() ? 0 : heaviest->first, block);
    }
    std::ranges::sort(by_class);
    double total = 0;
    for (const auto& [code, block] : by_class) {
      total += before[blocks->ends[block]] - before[blocks->begin(block)];
      ranked.push_back(block);
      ranked_ends.push_back(total);
    }
  }

  int64_t draw_between(int64_t begin, int64_t end, double unit) const {
    const double low = before[begin];
    const double high = before[end];
    // Rounding must not carry a draw to `high`, past the last row that has weight.
    const double weight = std::min(low + unit * (high - low), std::nextafter(high, low));
    const auto first = before.begin();
    return std::upper_bound(first + begin, first + end, weight) - first - 1;
  }

  std::shared_ptr<const Blocks> blocks;
  // The weight before each position in storage order, and the total.
  std::vector<double> before;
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
      Random random(key_of(key, 2, visit));
      const int64_t turn = random.below(visit_rows);
      const double offset = random.unit();
      for (const int64_t stop = std::min(end, (visit + 1) * visit_rows); begin < stop; ++begin) {
        const auto step = static_cast<double>(in_visit[(begin + turn) % visit_rows]);
        const double unit = (step + offset) / static_cast<double>(visit_rows);
        out.push_back(
            blocks.row_at(rows->draw_between(blocks.begin(block), blocks.ends[block], unit)));
      }
    }
  });
}

SequencePtr draw_independently(const std::shared_ptr<const WeightedRows>& rows, int64_t count,
                               uint64_t key) {
  return sequence_of(count, [rows, key](int64_t begin, int64_t end, auto& out) {
    const int64_t all = std::ssize(rows->before) - 1;
    for (; begin < end; ++begin) {
      out.push_back(rows->draw_between(0, all, Random(key_of(key, 0, begin)).unit()));
    }
  });
}

// A row with no label belongs to no class, and is never drawn.
std::unordered_map<int64_t, int64_t> class_sizes(std::span<const int64_t> codes) {
  std::unordered_map<int64_t, int64_t> sizes;
  for (const int64_t code : codes) ++sizes[code];
  sizes.erase(-1);
  return sizes;
}

WeightedRows weigh_rows(const Population& population, std::shared_ptr<const Blocks> blocks) {
  if (const auto& given = population.options.weights) return {*given, {}, std::move(blocks)};
  const std::vector<int64_t> codes = read_coded(*population.labels).codes;
  const auto sizes = class_sizes(codes);
  std::vector<double> weights(codes.size());
  std::ranges::transform(codes, weights.begin(), [&](int64_t code) {
    return code == -1 ? 0 : 1 / static_cast<double>(sizes.at(code));
  });
  return {weights, codes, std::move(blocks)};
}

void identify_weights(const LoaderOptions& options, Fingerprint& print) {
  if (options.epoch_rows) print["epoch_rows"] = std::to_string(*options.epoch_rows);
  if (options.balance) print["balance field"] = digest_text(key_of_text(*options.balance));
  if (!options.weights) return;
  uint64_t digest = 0;
  for (const double weight : *options.weights)
    digest = key_of(digest, std::bit_cast<uint64_t>(weight));
  print["weights"] = digest_text(digest);
}

}  // namespace

int64_t count_classes(const Column& labels, const std::string& name) {
  const int64_t classes = std::ssize(class_sizes(read_coded(labels).codes));
  if (classes == 0) fail<ValueError>("cannot balance by '{}': no row has a label", name);
  return classes;
}

Sampling weighted_sampling(Sampling base, const Order& order, const Population& population) {
  // Each window has to visit every class, even if that leaves part of a block unused.
  const int64_t classes = population.classes;
  const int64_t visit_rows =
      std::max<int64_t>(1, std::min(order.block_rows, order.window_rows / (2 * classes)));
  const int64_t strata = order.window_rows / visit_rows / classes * classes;
  const auto rows = std::make_shared<const WeightedRows>(weigh_rows(population, base.blocks));
  base.rows = [=, count = population.rows](uint64_t key) {
    if (!rows->blocks) return draw_independently(rows, count, key);
    // A BlockShuffle may ask for blocks and windows far larger than the epoch.
    return draw_in_blocks(rows, count, std::min(visit_rows, count),
                          std::clamp<int64_t>(strata, 1, count), key);
  };
  base.text = fmt::format("{} draws with replacement, by {}",
                          population.labels ? "balanced" : "weighted", base.text);
  base.identify = std::bind_front(identify_weights, std::cref(population.options));
  return base;
}

}  // namespace batchmill
