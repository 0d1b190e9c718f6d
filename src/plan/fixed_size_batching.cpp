#include <algorithm>
#include <numeric>
#include <queue>

#include "core/random.h"
#include "core/text.h"
#include "plan/fixed_size_schedule.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

class Strided final : public FixedSize {
 public:
  using FixedSize::FixedSize;

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    const int64_t k = step * dealing().world_size + rank;
    std::vector<PlannedBatch> batches(1);
    sequence()->append(sizes().before(k), sizes().before(k + 1), batches[0].rows);
    finish(batches[0], rank, step);
    return batches;
  }

  SequencePtr remainder(int64_t steps) const override { return after_steps(steps); }
};

// Positions [begin, end) of a sequence in the order that `key` gives them.
struct Window {
  int64_t begin;
  int64_t end;
  int64_t end_step;
  uint64_t key;
};

// The rows of a window that come after its first `taken`, back in the order of the sequence.
SequencePtr leftover(const SequencePtr& sequence, const Window& window, int64_t taken) {
  return sequence_of(window.end - window.begin - taken, [=](int64_t begin, int64_t end, auto& out) {
    std::vector<int64_t> rows;
    sequence->append(window.begin, window.end, rows);
    std::vector<int64_t> places(rows.size());
    std::iota(places.begin(), places.end(), 0);
    Random(window.key).shuffle(places);
    for (int64_t i = 0; i < taken; ++i) rows[places[i]] = -1;
    std::erase(rows, -1);
    out.insert(out.end(), rows.begin() + begin, rows.begin() + end);
  });
}

class Sharded final : public FixedSize {
 public:
  Sharded(SequencePtr sequence, int64_t batch, const Dealing& dealing)
      : FixedSize(std::move(sequence), batch, dealing),
        // A rolled shard is mixed already, so each of its batches is a window.
        window_steps_(dealing.span_rows > 0 ? 1
                                            : std::max<int64_t>(1, dealing.window_rows / batch)) {
    for (int rank = 0; rank < dealing.world_size; ++rank) {
      starts_.push_back(starts_.back() + sizes().before(rank, steps(rank)));
    }
    if (dealing.span_rows > 0) roll(starts_);
  }

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    const Window window = window_at(rank, step);
    std::vector<int64_t> rows;
    rows.reserve(window.end - window.begin);
    sequence()->append(window.begin, window.end, rows);
    Random(window.key).shuffle(rows);
    std::vector<PlannedBatch> batches;
    for (; step < window.end_step; ++step) {
      PlannedBatch& batch = batches.emplace_back();
      batch.rows.assign(rows.begin() + (position(rank, step) - window.begin),
                        rows.begin() + (position(rank, step + 1) - window.begin));
      finish(batch, rank, step);
    }
    batches.back().ends_window = true;
    return batches;
  }

  SequencePtr remainder(int64_t done) const override {
    std::vector<SequencePtr> parts;
    for (int rank = 0; rank < dealing().world_size; ++rank) {
      if (done >= steps(rank)) continue;
      const Window window = window_at(rank, done);
      const int64_t taken = position(rank, done) - window.begin;
      if (taken > 0) parts.push_back(leftover(sequence(), window, taken));
      parts.push_back(
          rest_of(sequence(), taken > 0 ? window.end : window.begin, starts_[rank + 1]));
    }
    parts.push_back(part_of(sequence(), starts_.back(), sequence()->size));
    return chain(parts);
  }

 private:
  int64_t position(int rank, int64_t step) const {
    return starts_[rank] + sizes().before(rank, step);
  }

  // A shard's windows are equally long, since a short last one would mix badly.
  Window window_at(int rank, int64_t step) const {
    const int64_t windows = ceil_div(steps(rank), window_steps_);
    const auto [index, first, end] = window_of_step(step, steps(rank), windows);
    return {position(rank, first), position(rank, end), end,
            key_of(dealing().key, rank, index, windows)};
  }

  int64_t window_steps_;
  std::vector<int64_t> starts_{0};
};

Extent longest_rows(const Column& column, int64_t batch_rows) {
  Extent worst;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> longest;
  std::vector<int64_t> lengths;
  scan_rows(column.rows(), [&](std::span<const int64_t> rows) {
    const Extent extent = extent_of(column, rows);
    worst = {0, std::max(worst.longest, extent.longest), std::max(worst.widest, extent.widest)};
    lengths.resize(rows.size());
    column.lengths(rows, lengths.data());
    for (const int64_t length : lengths) {
      if (std::ssize(longest) == batch_rows && length <= longest.top()) continue;
      longest.push(length);
      if (std::ssize(longest) > batch_rows) longest.pop();
    }
    return true;
  });
  for (; !longest.empty(); longest.pop()) worst.elements += longest.top();
  return worst;
}

}  // namespace

Batching fixed_size_batching(int64_t batch_size, int64_t epoch_rows) {
  const int64_t rows = std::clamp<int64_t>(epoch_rows, 1, batch_size);
  return {rows,
          rows,
          [rows](const Column& column) { return longest_rows(column, rows); },
          [rows](const Order&) { return fmt::format("up to {} rows each", count_text(rows)); },
          {{"batch_size", std::to_string(batch_size)}},
          [batch_size](SequencePtr sequence, const Dealing& dealing) -> SchedulePtr {
            if (dealing.mixture) return mixed_steps(std::move(sequence), batch_size, dealing);
            if (dealing.window_rows > 0)
              return std::make_shared<Sharded>(std::move(sequence), batch_size, dealing);
            return std::make_shared<Strided>(std::move(sequence), batch_size, dealing);
          }};
}

}  // namespace batchmill
