#include "plan/mixing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/mapped.h"
#include "core/random.h"

namespace batchmill {
namespace {

// Draws, and when each is due: at its middle, as a fraction of its own list's weight.
struct Timed {
  Draws draws;
  std::vector<double> due;
};

Timed timed(const Draws& list) {
  int64_t total = 0;
  for (const Drawn& draw : list) total += draw.weight;
  const double scale = 0.5 / static_cast<double>(std::max<int64_t>(1, total));
  Timed result{list, std::vector<double>(list.size())};
  int64_t before = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    result.due[i] = static_cast<double>(2 * before + list[i].weight) * scale;
    before += list[i].weight;
  }
  return result;
}

Timed merged(std::span<const Draws> lists) {
  if (lists.size() == 1) return timed(lists[0]);
  const std::array<Timed, 2> halves{merged(lists.first(lists.size() / 2)),
                                    merged(lists.subspan(lists.size() / 2))};
  const std::array<size_t, 2> sizes{halves[0].due.size(), halves[1].due.size()};
  Timed both{Draws(sizes[0] + sizes[1]), std::vector<double>(sizes[0] + sizes[1])};
  std::array<size_t, 2> next{};
  for (size_t i = 0; i < both.due.size(); ++i) {
    const bool second = next[0] == sizes[0] ||
                        (next[1] < sizes[1] && halves[1].due[next[1]] < halves[0].due[next[0]]);
    const auto half = static_cast<size_t>(second);
    both.draws[i] = halves[half].draws[next[half]];
    both.due[i] = halves[half].due[next[half]++];
  }
  return both;
}

double dot(const Surplus& a, const Surplus& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Draws interleave(std::span<const Draws> lists) { return merged(lists).draws; }

Draws remix(const Draws& draws, int labels, uint64_t key) {
  std::vector<Draws> lists(labels);
  for (const Drawn& draw : draws) lists[draw.label].push_back(draw);
  Random random(key);
  for (Draws& list : lists) {
    for (auto pass = list.begin(); pass != list.end();) {
      const auto end = std::ranges::find(pass, list.end(), !pass->odd_pass, &Drawn::odd_pass);
      random.shuffle(std::span(pass, end));
      pass = end;
    }
  }
  return interleave(lists);
}

Scales::Scales(std::span<const Drawn> all, int labels) : shares_(labels) {
  for (const Drawn& draw : all) {
    weight_ += draw.weight;
    shares_[draw.label] += static_cast<double>(draw.weight);
  }
  for (double& part : shares_) part /= static_cast<double>(std::max<int64_t>(1, weight_));
}

Surplus Scales::surplus(std::span<const Drawn> some) const {
  Surplus surplus(shares_.size());
  int64_t total = 0;
  for (const Drawn& draw : some) {
    total += draw.weight;
    surplus[draw.label] += static_cast<double>(draw.weight);
  }
  for (size_t i = 0; i < surplus.size(); ++i) surplus[i] -= shares_[i] * static_cast<double>(total);
  return surplus;
}

void add_surplus(Surplus& to, const Surplus& more) {
  std::ranges::transform(to, more, to.begin(), std::plus());
}

std::vector<int64_t> deal_evenly(std::span<const Surplus> batches, std::span<Surplus> ranks) {
  // The most lopsided batch chooses first: the rank that most lacks what it has too much of.
  const auto lopsided = mapped(batches, [](const Surplus& batch) { return dot(batch, batch); });
  std::vector<int64_t> turns(batches.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::ranges::stable_sort(turns, std::greater(), [&](int64_t batch) { return lopsided[batch]; });
  std::vector<int64_t> dealt(batches.size(), -1);
  for (const int64_t batch : turns) {
    size_t best = 0;
    double least = HUGE_VAL;
    for (size_t rank = 0; rank < dealt.size(); ++rank) {
      const double had = dealt[rank] < 0 ? dot(ranks[rank], batches[batch]) : HUGE_VAL;
      if (had >= least) continue;
      least = had;
      best = rank;
    }
    dealt[best] = batch;
    add_surplus(ranks[best], batches[batch]);
  }
  return dealt;
}

}  // namespace batchmill
