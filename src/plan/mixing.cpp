#include "plan/mixing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/mapped.h"
#include "core/random.h"

namespace batchmill {
namespace {

// The rest of a list. A draw is due at its middle, as a fraction of its own list's weight.
class Queue {
 public:
  explicit Queue(const Draws& list) : rest_(list) {
    int64_t total = 0;
    for (const Drawn& draw : list) total += draw.weight;
    scale_ = 0.5 / static_cast<double>(std::max<int64_t>(1, total));
  }

  double due() const {
    return rest_.empty() ? HUGE_VAL : static_cast<double>(2 * before_ + rest_[0].weight) * scale_;
  }

  const Drawn& take() {
    before_ += rest_[0].weight;
    return std::exchange(rest_, rest_.subspan(1))[0];
  }

 private:
  std::span<const Drawn> rest_;
  int64_t before_ = 0;
  double scale_ = 0;
};

double dot(const Surplus& a, const Surplus& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

// A tournament: each node has the earlier of its two children, and the leaves are the lists.
Draws interleave(std::span<const Draws> lists) {
  const size_t leaves = std::bit_ceil(lists.size());
  std::vector<Queue> queues(lists.begin(), lists.end());
  std::vector<double> due(leaves, HUGE_VAL);
  std::vector<size_t> winners(2 * leaves);
  const auto play = [&](size_t node) {
    const size_t left = 2 * node;
    winners[node] = winners[left + (due[winners[left + 1]] < due[winners[left]] ? 1 : 0)];
  };
  size_t count = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    due[i] = queues[i].due();
    count += lists[i].size();
  }
  std::iota(winners.begin() + static_cast<int64_t>(leaves), winners.end(), 0);
  for (size_t node = leaves - 1; node > 0; --node) play(node);
  Draws all;
  all.reserve(count);
  while (all.size() < count) {
    const size_t list = winners[1];
    all.push_back(queues[list].take());
    due[list] = queues[list].due();
    for (size_t node = (leaves + list) / 2; node > 0; node /= 2) play(node);
  }
  return all;
}

Draws remix(const Draws& draws, int labels, uint64_t key) {
  std::vector<size_t> sizes(labels);
  for (const Drawn& draw : draws) ++sizes[draw.label];
  std::vector<Draws> lists(labels);
  for (int label = 0; label < labels; ++label) lists[label].reserve(sizes[label]);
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
