#include "plan/rolling.h"

#include <algorithm>
#include <ranges>

#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

// The rows are cut into groups of `depth`. In each round, every group that has entered and is not
// used up gives one row, so a group lasts `depth` rounds.
struct Interleaver {
  SequencePtr rows;
  int64_t depth;
  uint64_t key;
  // The rounds from one group's entry to the next one's. With 1, this is a convolutional
  // interleaver, which is followed only while whole groups enter. With 0, all enter at once.
  int64_t stagger;
  int64_t whole_groups = rows->size / depth;
  int64_t last_rows = rows->size % depth;
  int64_t rounds = stagger > 0 ? whole_groups : depth;

  int64_t size_of(int64_t group) const { return group < whole_groups ? depth : last_rows; }
  int64_t turn_of(int64_t group, int64_t round) const { return round - stagger * group; }
  int64_t oldest_group(int64_t round) const {
    return stagger * std::max<int64_t>(0, round - depth + 1);
  }

  // The rows given in all earlier rounds.
  int64_t before(int64_t round) const {
    if (stagger == 0) return round * whole_groups + std::min(round, last_rows);
    const int64_t filling = std::min(round, depth);
    return filling * (filling + 1) / 2 + (round - filling) * depth;
  }

  int64_t given() const { return before(rounds); }

  int64_t round_at(int64_t position) const {
    const auto ends = std::views::iota(int64_t{1}, rounds + 1);
    return std::ranges::partition_point(ends,
                                        [&](int64_t end) { return before(end) <= position; }) -
           ends.begin();
  }

  // Calls `visit` with the group of each position from `begin` up to `end`, all in one round. They
  // are spread over the round's groups, so that a small batch draws on the whole span too.
  template <class Visitor>
  void visit_groups(int64_t round, int64_t begin, int64_t end, const Visitor& visit) const {
    if (begin == end) return;
    const int64_t first = before(round);
    const int64_t count = before(round + 1) - first;
    const int64_t step = spreading_step(count);
    const int64_t start = Random(key_of(key, round)).below(count);
    for (int64_t i = begin - first; i < end - first; ++i) {
      visit(oldest_group(round) + (start + i * step) % count);
    }
  }

  // Adds the row that a group gives in its turn. The depth is prime, so any step visits them all.
  void append(int64_t group, int64_t turn, std::vector<int64_t>& out) const {
    Random random(key + mix(group));
    const int64_t first = random.below(size_of(group));
    const int64_t step = group < whole_groups ? 1 + random.below(depth - 1) : 1;
    const int64_t position = group * depth + (first + turn * step) % size_of(group);
    rows->append(position, position + 1, out);
  }
};

SequencePtr interleaved(const Interleaver& all) {
  return sequence_of(all.given(), [all](int64_t begin, int64_t end, auto& out) {
    for (int64_t round = all.round_at(begin); begin < end; ++round) {
      const int64_t stop = std::min(end, all.before(round + 1));
      all.visit_groups(round, begin, stop,
                       [&](int64_t group) { all.append(group, all.turn_of(group, round), out); });
      begin = stop;
    }
  });
}

// The rows that have not been given before a position, group by group.
SequencePtr left_at(const Interleaver& all, int64_t position) {
  const int64_t round = all.round_at(position);
  const int64_t oldest = all.oldest_group(round);
  // For each group that has entered: its next turn, and the rows left in earlier groups.
  std::vector<int64_t> turns;
  std::vector<int64_t> starts{0};
  for (int64_t group = oldest; group <= all.whole_groups && all.turn_of(group, round) >= 0;
       ++group) {
    turns.push_back(std::min(all.turn_of(group, round), all.size_of(group)));
  }
  all.visit_groups(round, all.before(round), position,
                   [&](int64_t group) { ++turns[group - oldest]; });
  for (int64_t i = 0; i < std::ssize(turns); ++i) {
    starts.push_back(starts.back() + all.size_of(oldest + i) - turns[i]);
  }
  const SequencePtr waiting =
      sequence_of(starts.back(), [=](int64_t begin, int64_t end, auto& out) {
        for (; begin < end; ++begin) {
          const auto i = std::ranges::upper_bound(starts, begin) - starts.begin() - 1;
          all.append(oldest + i, turns[i] + begin - starts[i], out);
        }
      });
  return chain({waiting, part_of(all.rows, position + waiting->size, all.rows->size)});
}

// Left to run out, the groups would end one by one, and the last batches, which a model remembers
// best, would draw on a few blocks. So once nothing more enters, all that waits is given evenly.
struct RankPart {
  Interleaver rolling;
  Interleaver draining{left_at(rolling, rolling.given()), rolling.depth, mix(rolling.key), 0};

  SequencePtr last(int64_t count) const {
    return count <= draining.rows->size ? left_at(draining, draining.rows->size - count)
                                        : left_at(rolling, rolling.rows->size - count);
  }
};

SequencePtr with_lead(const SequencePtr& rows, int64_t lead, uint64_t key) {
  if (lead == 0) return rows;
  const SequencePtr shuffled = sequence_of(
      lead, [rows, places = exact_order(lead, key)](int64_t begin, int64_t end, auto& out) {
        std::vector<int64_t> drawn;
        places->append(begin, end, drawn);
        for (const int64_t place : drawn) rows->append(place, place + 1, out);
      });
  return chain({shuffled, part_of(rows, lead, rows->size)});
}

bool is_prime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

}  // namespace

int64_t rolling_depth(int64_t span) {
  const auto roots = std::views::iota(int64_t{3}, int64_t{1} << 24);
  int64_t depth =
      *std::ranges::partition_point(roots, [&](int64_t root) { return root * root <= span; }) - 1;
  while (!is_prime(depth)) --depth;
  return depth;
}

SequencePtr rolled(const SequencePtr& sequence, std::span<const int64_t> edges, int64_t span,
                   uint64_t key, int64_t lead) {
  const int64_t depth = rolling_depth(span);
  std::vector<RankPart> shards;
  std::vector<SequencePtr> parts;
  for (size_t i = 1; i < edges.size(); ++i) {
    const SequencePtr own = part_of(sequence, edges[i - 1], edges[i]);
    shards.push_back(
        {{with_lead(own, std::min(lead, own->size), key_of(key, i, 1)), depth, key_of(key, i), 1}});
    parts.push_back(interleaved(shards.back().rolling));
    parts.push_back(interleaved(shards.back().draining));
  }
  parts.push_back(part_of(sequence, edges.back(), sequence->size));
  RowSequence mixed = *chain(parts);
  mixed.unmixed = [shards, ends = std::vector(edges.begin() + 1, edges.end())](int64_t begin,
                                                                               int64_t end) {
    std::vector<SequencePtr> rests;
    for (auto i = std::ranges::upper_bound(ends, begin) - ends.begin(); begin < end; ++i) {
      if (ends[i] > begin) rests.push_back(shards[i].last(ends[i] - begin));
      begin = ends[i];
    }
    return chain(rests);
  };
  return std::make_shared<RowSequence>(std::move(mixed));
}

}  // namespace batchmill
