// A mixture in batches of a fixed size. Ranks go through its sequence together, a step or a window
// at a time, since shards of their own would be in different passes of a label at once.

#include <algorithm>

#include "core/mapped.h"
#include "core/random.h"
#include "plan/fixed_size_schedule.h"
#include "plan/mixing.h"
#include "plan/mixture.h"

namespace batchmill {
namespace {

Draws draws_of(const std::vector<int64_t>& items, const Mixture& mixture) {
  const std::vector<int64_t> rows = mapped(items, row_of_item);
  const std::vector<int64_t> weights = mixture.weigh(rows);
  Draws draws(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    draws[i] = {items[i], weights[i], mixture.label_of(rows[i]), (items[i] & kOddPass) != 0};
  }
  return draws;
}

class Mixed : public FixedSize {
 public:
  using FixedSize::FixedSize;

 protected:
  const Mixture& mixture() const { return *dealing().mixture; }

  PlannedBatch batch_of(std::vector<int64_t> items, int rank, int64_t step) const {
    PlannedBatch batch{std::move(items)};
    finish(batch, rank, step);
    for (int64_t& row : batch.rows) row = row_of_item(row);
    return batch;
  }
};

// Each step has the next batches of the sequence. Were they dealt in turn, a rank could fall into
// step with the labels' pattern, and get only one label.
class MixedSteps final : public Mixed {
 public:
  MixedSteps(SequencePtr sequence, int64_t batch, const Dealing& dealing)
      : Mixed(std::move(sequence), batch, dealing),
        // Large batches are even by themselves.
        teams_(ceil_div(dealing.world_size, std::clamp<int64_t>(2048 / batch, 1, kLargestTeam))) {}

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    const int64_t world = dealing().world_size;
    const int64_t team = ceil_div((rank + 1) * teams_, world) - 1;
    const int64_t leader = share(world, team, teams_);
    const int64_t members = share(world, team + 1, teams_) - leader;
    const int64_t round = members > 1 ? kRoundSteps : 1;
    const int64_t first = step - step % round;
    const int64_t end = std::min(first + round, steps(rank));

    // The team's batches in the whole round, which is the same for all its members.
    std::vector<int64_t> items;
    std::vector<size_t> ends{0};
    for (int64_t at = first; at < first + round; ++at) {
      for (int64_t k = at * world + leader; k < at * world + leader + members; ++k) {
        sequence()->append(sizes().before(k), sizes().before(k + 1), items);
        ends.push_back(items.size());
      }
    }
    if (members == 1) return {batch_of(std::move(items), rank, step)};
    const Draws draws = draws_of(items, mixture());
    const Scales scales(draws, mixture().labels());
    std::vector<Surplus> had(members, scales.surplus({}));
    std::vector<PlannedBatch> batches;
    for (int64_t at = first; at < end; ++at) {
      const size_t* edge = &ends[(at - first) * members];
      // With uneven shards, the last step lacks some ranks.
      std::vector<Surplus> offered(std::min(members, sizes().count() - at * world - leader));
      for (size_t i = 0; i < offered.size(); ++i) {
        offered[i] = scales.surplus(std::span(draws).subspan(edge[i], edge[i + 1] - edge[i]));
      }
      edge += deal_evenly(offered, had)[rank - leader];
      if (at < step) continue;
      batches.push_back(batch_of({items.data() + edge[0], items.data() + edge[1]}, rank, at));
    }
    return batches;
  }

  SequencePtr remainder(int64_t steps) const override { return after_steps(steps); }

 private:
  // What the ranks have had is forgotten after this many steps, so that a resume need not go back.
  static constexpr int64_t kRoundSteps = 128;

  int64_t teams_;
};

// Some steps of all ranks take one stretch of the sequence. Each rank has a part of it, and so
// blocks of its own, and shuffles that as a window.
class MixedWindows final : public Mixed {
 public:
  MixedWindows(SequencePtr sequence, int64_t batch, const Dealing& dealing)
      : Mixed(std::move(sequence), batch, dealing),
        windows_(ceil_div(steps(0), std::max<int64_t>(1, dealing.window_rows / batch))) {}

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    const std::vector<Part> parts = parts_at(step);
    const Part& part = *std::ranges::find(parts, rank, &Part::rank);
    const std::vector<int64_t> items = mixed(*sequence(), part, mixture());
    std::vector<PlannedBatch> batches;
    for (; step < std::min(part.end_step, steps(rank)); ++step) {
      batches.push_back(batch_of(
          {items.begin() + taken(part, step), items.begin() + taken(part, step + 1)}, rank, step));
    }
    batches.back().ends_window = true;
    return batches;
  }

  SequencePtr remainder(int64_t done) const override {
    std::vector<SequencePtr> left;
    int64_t rest = sizes().before(sizes().count());
    for (const Part& part : done < steps(0) ? parts_at(done) : std::vector<Part>()) {
      rest = part.end;
      const int64_t gone = taken(part, done);
      left.push_back(sequence_of(
          part.end - part.begin - gone, [whole = sequence(), mixture = dealing().mixture, part,
                                         gone](int64_t begin, int64_t end, auto& out) {
            const std::vector<int64_t> items = mixed(*whole, part, *mixture);
            out.insert(out.end(), items.begin() + gone + begin, items.begin() + gone + end);
          }));
    }
    left.push_back(part_of(sequence(), rest, sequence()->size));
    return chain(left);
  }

 private:
  // Positions [begin, end) of the sequence, which are a rank's steps [first_step, end_step).
  struct Part {
    int rank;
    int64_t first_step;
    int64_t end_step;
    int64_t begin;
    int64_t end;
    uint64_t key;
  };

  static std::vector<int64_t> mixed(const RowSequence& sequence, const Part& part,
                                    const Mixture& mixture) {
    std::vector<int64_t> items;
    sequence.append(part.begin, part.end, items);
    return mapped(remix(draws_of(items, mixture), mixture.labels(), part.key), &Drawn::id);
  }

  int64_t taken(const Part& part, int64_t step) const {
    return sizes().before(part.rank, step) - sizes().before(part.rank, part.first_step);
  }

  // In the order of the sequence. Which rank comes first varies, lest a rank's small windows fall
  // into step with the labels' pattern.
  std::vector<Part> parts_at(int64_t step) const {
    const auto [index, first, end] = window_of_step(step, steps(0), windows_);
    const int world = dealing().world_size;
    const int64_t turn = Random(key_of(dealing().key, index)).below(world);
    std::vector<Part> parts;
    for (int64_t i = 0, begin = sizes().before(first * world); i < world; ++i) {
      const auto rank = static_cast<int>((turn + i) % world);
      Part part{rank, first, end, begin};
      part.end = begin += taken(part, part.end_step);
      part.key = key_of(dealing().key, rank, index, windows_);
      parts.push_back(part);
    }
    return parts;
  }

  int64_t windows_;
};

}  // namespace

SchedulePtr mixed_steps(SequencePtr sequence, int64_t batch_size, const Dealing& dealing) {
  if (dealing.window_rows > 0) {
    return std::make_shared<MixedWindows>(std::move(sequence), batch_size, dealing);
  }
  return std::make_shared<MixedSteps>(std::move(sequence), batch_size, dealing);
}

}  // namespace batchmill
