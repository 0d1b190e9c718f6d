// Sorting would bring the passes of a row together, so a section ends wherever a label's pass does.
// The emptiest batch of a section is then filled up from the next, as a *seam* between them, so
// that batches stay full however short the passes are.
//
// Sorting also parts labels of different lengths, so batches come in an order that evens them out.

#include "plan/mixed_cuts.h"

#include <algorithm>
#include <cmath>

#include "core/mapped.h"
#include "core/random.h"
#include "plan/mixing.h"
#include "plan/mixture.h"

namespace batchmill {
namespace {

// A draw's id is the index of its piece.
Draws draws_of(const TokenPieces& pieces, const Mixture& mixture) {
  Draws draws(pieces.items().size());
  for (int64_t i = 0; i < std::ssize(draws); ++i) {
    const int64_t item = pieces.items()[i];
    const int64_t weight = mixture.counts_tokens() ? std::max<int64_t>(1, pieces.lengths()[i])
                                                   : static_cast<int64_t>(pieces.starts_row(i));
    draws[i] = {i, weight, mixture.label_of(row_of_item(item)), (item & kOddPass) != 0};
  }
  return draws;
}

class MixedCutter {
 public:
  MixedCutter(const TokenPieces& pieces, const TokenRule& rule, const Mixture& mixture,
              uint64_t key)
      : lengths_(pieces.lengths()), rule_(rule), labels_(mixture.labels()), random_(key) {
    const Draws draws = remix(draws_of(pieces, mixture), labels_, random_.next());
    arranged_.reserve(draws.size());
    std::vector<std::optional<bool>> in_odd_pass(labels_);
    auto begin = draws.begin();
    for (auto draw = begin; draw != draws.end(); ++draw) {
      const std::optional<bool> was_odd = std::exchange(in_odd_pass[draw->label], draw->odd_pass);
      const bool begins_pass = was_odd && *was_odd != draw->odd_pass;
      if (begins_pass) add_sections({std::exchange(begin, draw), draw}, false);
    }
    add_sections({begin, draws.end()}, true);
    close_seam();
  }

  TokenCuts cuts(const MixedCutting& cutting) && {
    const Scales scales(arranged_, labels_);
    TokenCuts cuts{mapped(arranged_, &Drawn::id)};
    const double usual = static_cast<double>(scales.weight()) /
                         static_cast<double>(std::max<size_t>(1, batches_.size()));
    for (const Range batch : batches_) add_halved(batch, scales, 1.5 * usual, cuts.batches);
    if (cutting.extra > 0) split_largest(lengths_, rule_, cutting.extra, cuts);

    Surplus so_far = scales.surplus({});
    for (auto first = cuts.batches.begin(); first != cuts.batches.end();) {
      const auto section = std::ranges::upper_bound(sections_, first->begin, {}, &Range::end);
      const bool is_seam = section == sections_.end() || section->begin > first->begin;
      const auto end =
          is_seam ? first + 1
                  : std::ranges::lower_bound(cuts.batches, section->end, {}, &Range::begin);
      even_out({first, end}, scales, so_far);
      first = end;
    }
    if (cutting.ranks > 1) deal(cuts.batches, scales, cutting);
    return cuts;
  }

 private:
  int64_t cost(const Drawn& draw) const { return rule_.cost(lengths_[draw.id]); }

  std::span<const Drawn> draws_in(Range batch) const {
    return std::span(arranged_).subspan(batch.begin, batch.end - batch.begin);
  }

  // Adds draws that are of one pass for each label.
  void add_sections(std::span<const Drawn> draws, bool are_last) {
    const int64_t count = ceil_div(std::ssize(draws), rule_.options.section_rows);
    for (int64_t i = 0, begin = 0; i < count; ++i) {
      const int64_t end = share(std::ssize(draws), i + 1, count);
      add_section(draws.subspan(begin, end - begin), !are_last && i + 1 == count);
      begin = end;
    }
  }

  void add_section(std::span<const Drawn> given, bool needs_seam) {
    const bool has_seam = !seam_.draws.empty();
    const Draws left = has_seam ? fill_seam(given) : Draws();
    const std::span<const Drawn> draws = has_seam ? left : given;
    if (draws.empty()) return;
    close_seam();
    if (needs_seam && std::ssize(draws) <= rule_.most_rows()) {
      // Too few for a batch, they all wait, which `row_multiple` would not let them.
      add_to_seam(draws[0]);
      if (fill_seam(draws.subspan(1)).empty()) return;
      seam_ = {};
    }
    const auto lengths = mapped(draws, [&](const Drawn& draw) { return lengths_[draw.id]; });
    TokenCuts cuts = cut_tokens(lengths, rule_, random_.next());
    if (needs_seam) {
      const int64_t emptiest = batch_for_seam(draws, cuts);
      for (const int64_t index : cuts.batch(emptiest)) add_to_seam(draws[index]);
      cuts.batches.erase(cuts.batches.begin() + emptiest);
    }
    const int64_t begin = std::ssize(arranged_);
    for (int64_t batch = 0; batch < std::ssize(cuts.batches); ++batch) {
      const int64_t first = std::ssize(arranged_);
      for (const int64_t index : cuts.batch(batch)) arranged_.push_back(draws[index]);
      batches_.push_back({first, std::ssize(arranged_)});
    }
    if (!cuts.batches.empty()) sections_.push_back({begin, std::ssize(arranged_)});
  }

  // The emptiest of those that weigh no more than the mean. Were very many short rows to wait, the
  // section could not keep the shares.
  int64_t batch_for_seam(std::span<const Drawn> draws, const TokenCuts& cuts) const {
    const int64_t count = std::ssize(cuts.batches);
    const int64_t mean = Scales(draws, labels_).weight() / count;
    std::pair<int64_t, int64_t> best{INT64_MAX, 0};
    for (int64_t batch = 0; batch < count; ++batch) {
      int64_t tokens = 0;
      int64_t weight = 0;
      for (const int64_t index : cuts.batch(batch)) {
        tokens += cost(draws[index]);
        weight += draws[index].weight;
      }
      if (weight <= mean) best = std::min(best, {tokens, batch});
    }
    return best.second;
  }

  void add_to_seam(const Drawn& draw) {
    seam_.draws.push_back(draw);
    seam_.total += cost(draw);
    seam_.longest = std::max(seam_.longest, cost(draw));
  }

  // Returns the draws that the seam does not take. If there are any, it has to be closed.
  Draws fill_seam(std::span<const Drawn> draws) {
    constexpr size_t kMostTries = 64;
    Draws left;
    left.reserve(draws.size());
    const auto fits = [&](const Drawn& draw) {
      const int64_t rows = std::ssize(seam_.draws) + 1;
      if (rows > rule_.most_rows()) return false;
      return rule_.packs ? seam_.total + cost(draw) <= rule_.options.tokens
                         : std::max(seam_.longest, cost(draw)) <= rule_.options.tokens / rows;
    };
    const int64_t had = std::ssize(seam_.draws);
    for (const Drawn& draw : draws) {
      if (left.size() < kMostTries && fits(draw)) {
        add_to_seam(draw);
      } else {
        left.push_back(draw);
      }
    }
    const int64_t rows = std::ssize(seam_.draws);
    const int64_t kept = rows - rows % rule_.options.row_multiple;
    if (!left.empty() && kept >= had && kept > 0) {
      left.insert(left.end(), seam_.draws.begin() + kept, seam_.draws.end());
      seam_.draws.resize(kept);
    }
    return left;
  }

  void close_seam() {
    const int64_t begin = std::ssize(arranged_);
    arranged_.insert(arranged_.end(), seam_.draws.begin(), seam_.draws.end());
    const int64_t end = std::ssize(arranged_);
    const int64_t middle = end - (end - begin) % rule_.options.row_multiple;
    if (middle > begin) batches_.push_back({begin, middle});
    if (end > middle) batches_.push_back({middle, end});
    seam_ = {};
  }

  // No order could make up for a batch that has far too much of one label, as one of very many
  // short rows may.
  void add_halved(Range batch, const Scales& scales, double most, std::vector<Range>& out) const {
    const int64_t rows = batch.end - batch.begin;
    const auto is_too_much = [&](double surplus) { return std::abs(surplus) > most; };
    if (rows == 1 || std::ranges::none_of(scales.surplus(draws_in(batch)), is_too_much)) {
      return out.push_back(batch);
    }
    const int64_t multiple = rows > rule_.options.row_multiple ? rule_.options.row_multiple : 1;
    const int64_t middle = batch.begin + std::max(multiple, rows / 2 / multiple * multiple);
    add_halved({batch.begin, middle}, scales, most, out);
    add_halved({middle, batch.end}, scales, most, out);
  }

  // Each batch queues for the label that it has most in surplus, and the label that lags most is
  // served next. A queue keeps the random order of its batches.
  void even_out(std::span<Range> batches, const Scales& scales, Surplus& so_far) const {
    std::vector<std::vector<Range>> queues(labels_);
    for (const Range batch : batches) {
      const Surplus surplus = scales.surplus(draws_in(batch));
      queues[std::ranges::max_element(surplus) - surplus.begin()].push_back(batch);
    }
    for (Range& batch : batches) {
      int next = -1;
      for (int label = 0; label < labels_; ++label) {
        if (!queues[label].empty() && (next < 0 || so_far[label] < so_far[next])) next = label;
      }
      batch = queues[next].back();
      queues[next].pop_back();
      add_surplus(so_far, scales.surplus(draws_in(batch)));
    }
  }

  // Moves batches only within a step, which keeps the passes in order.
  void deal(std::span<Range> batches, const Scales& scales, const MixedCutting& cutting) const {
    std::vector<Surplus> had(cutting.ranks, scales.surplus({}));
    for (int64_t rank = cutting.batches_before % cutting.ranks; !batches.empty();) {
      const int64_t count = std::min({std::ssize(batches), cutting.ranks - rank, kLargestTeam});
      const std::vector<Range> team(batches.begin(), batches.begin() + count);
      const auto offered = mapped(team, [&](Range one) { return scales.surplus(draws_in(one)); });
      const std::vector<int64_t> dealt = deal_evenly(offered, std::span(had).subspan(rank));
      for (int64_t i = 0; i < count; ++i) batches[i] = team[dealt[i]];
      batches = batches.subspan(count);
      rank = (rank + count) % cutting.ranks;
    }
  }

  struct Seam {
    Draws draws;
    int64_t total = 0;
    int64_t longest = 0;
  };

  std::span<const int64_t> lengths_;
  const TokenRule& rule_;
  int labels_;
  Random random_;
  Seam seam_;
  // The draws batch by batch, and where the batches and the sections lie in them. Between the
  // sections are seams.
  Draws arranged_;
  std::vector<Range> batches_;
  std::vector<Range> sections_;
};

}  // namespace

TokenCuts cut_mixture(const TokenPieces& pieces, const TokenRule& rule, const Mixture& mixture,
                      const MixedCutting& cutting) {
  return MixedCutter(pieces, rule, mixture, cutting.key).cuts(cutting);
}

}  // namespace batchmill
