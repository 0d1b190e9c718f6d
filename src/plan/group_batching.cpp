// Runs of rows from one group. The sequence is mixed as for any batches, and each row then waits
// with its group's until they fill a run. So a run is made of rows that were decoded at about the
// same time. The runs are dealt to ranks as single rows would be.

#include <algorithm>
#include <numeric>

#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "plan/plan.h"
#include "plan/rolling.h"
#include "plan/row_groups.h"

namespace batchmill {
namespace {

// A run that fills within so many spans comes when it is full. A slower one cannot wait in memory
// anyway, and comes at a random one of its rows, lest small groups all come at the epoch's end.
constexpr int64_t kPatience = 4;

template <class Visitor>
void visit_rows(const RowSequence& sequence, const Visitor& visit) {
  constexpr int64_t kStep = 1 << 20;
  std::vector<int64_t> rows;
  for (int64_t first = 0; first < sequence.size; first += kStep) {
    check_interrupt();
    rows.clear();
    sequence.append(first, std::min(sequence.size, first + kStep), rows);
    std::ranges::for_each(rows, visit);
  }
}

// Rows by their list, and within it in the order that they came.
struct Lists {
  std::vector<int64_t> starts;
  std::vector<int64_t> rows;

  std::span<const int64_t> operator[](int64_t list) const {
    return std::span(rows).subspan(starts[list], starts[list + 1] - starts[list]);
  }
};

struct GroupRun {
  int64_t group = 0;
  // Its own rows, in the group's list.
  int64_t begin = 0;
  int64_t end = 0;
  // The position in the sequence at which it comes.
  int64_t time = 0;
};

class GroupSchedule final : public Schedule {
 public:
  GroupSchedule(SequencePtr sequence, const Dealing& dealing, Groups rule,
                std::shared_ptr<const RowGroups> groups)
      : sequence_(std::move(sequence)),
        dealing_(dealing),
        rule_(std::move(rule)),
        groups_(std::move(groups)),
        span_(dealing.span_rows > 0 ? dealing.span_rows : dealing.window_rows) {
    count_rows();
    form_runs();
    Dealing of_runs = dealing;
    of_runs.window_rows = span_ > 0 ? rule_.groups : 0;
    of_runs.span_rows = 0;
    batches_ = fixed_size_batching(rule_.groups, std::ssize(runs_))
                   .cut(stored_order(std::ssize(runs_)), of_runs);
  }

  int64_t steps(int rank) const override { return batches_->steps(rank); }

  std::vector<PlannedBatch> batches_from(int rank, int64_t step) const override {
    std::vector<PlannedBatch> batches = batches_->batches_from(rank, step);
    for (PlannedBatch& batch : batches) fill(batch);
    return batches;
  }

  // The controls stay, and so do the rows of dropped runs, which are then dropped again.
  SequencePtr remainder(int64_t steps) const override {
    std::vector<bool> is_left(runs_.size());
    visit_rows(*batches_->remainder(steps), [&](int64_t run) { is_left[run] = true; });
    std::vector<bool> is_given(groups_->rows());
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (is_left[i]) continue;
      for (const int64_t row : rows_of(runs_[i])) is_given[row] = true;
    }
    std::vector<int64_t> left;
    visit_rows(*sequence_, [&](int64_t row) {
      if (!is_given[row]) left.push_back(row);
    });
    return listed_order(std::move(left));
  }

  int64_t dropped() const override {
    int64_t rows = in_dropped_runs_;
    visit_rows(*batches_->remainder(steps(0)),
               [&](int64_t run) { rows += runs_[run].end - runs_[run].begin; });
    return rows;
  }

 private:
  // After each group's list of served rows come the controls of each match.
  int64_t controls_list(int64_t row) const {
    return std::ssize(groups_->sizes()) + groups_->match_of(row);
  }
  int64_t list_of(int64_t row) const {
    return groups_->is_control(row) ? controls_list(row) : groups_->group_of(row);
  }

  std::span<const int64_t> rows_of(const GroupRun& run) const {
    return lists_[run.group].subspan(run.begin, run.end - run.begin);
  }

  void count_rows() {
    std::vector<int64_t>& starts = lists_.starts;
    starts.resize(groups_->sizes().size() + groups_->matches() + 1);
    visit_rows(*sequence_, [&](int64_t row) { ++starts[list_of(row) + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    lists_.rows.resize(starts.back());
  }

  // Each rank's share is mixed by itself, so that ranks have few blocks in common.
  SequencePtr mixed() const {
    if (span_ == 0) return sequence_;
    std::vector<int64_t> edges;
    for (int rank = 0; rank <= dealing_.world_size; ++rank) {
      edges.push_back(share(sequence_->size, rank, dealing_.world_size));
    }
    return rolled(sequence_, edges, span_, dealing_.key);
  }

  void form_runs() {
    struct Filling {
      int64_t rows = 0;
      // When the open run began, and when a random one of its rows came.
      int64_t began = 0;
      int64_t picked = 0;
    };
    std::vector<Filling> fillings(lists_.starts.size());
    Random random(mix(dealing_.key));
    int64_t time = 0;
    visit_rows(*mixed(), [&](int64_t row) {
      ++time;
      const int64_t list = list_of(row);
      auto& [rows, began, picked] = fillings[list];
      const int64_t length = rows % rule_.size + 1;
      lists_.rows[lists_.starts[list] + rows++] = row;
      if (groups_->is_control(row)) return;
      if (length == 1) began = time;
      if (random.below(length) == 0) picked = time;
      if (length < rule_.size && rows < std::ssize(lists_[list])) return;
      if (length < rule_.size && rule_.short_run == ShortRun::Drop) {
        in_dropped_runs_ += length;
        return;
      }
      const bool is_slow = dealing_.shuffled && time - began > kPatience * span_;
      runs_.push_back({list, rows - length, rows, is_slow ? picked : time});
    });
    std::ranges::sort(runs_, {}, &GroupRun::time);
  }

  // Under blocks it comes from a stretch of its list that moves on with the epoch, so that few
  // controls are in memory at once. Over the epoch, all are equally likely.
  int64_t draw_control(int64_t row, int64_t time, Random& random) const {
    const std::span<const int64_t> all = lists_[controls_list(row)];
    const int64_t count = std::ssize(all);
    if (span_ == 0) return all[random.below(count)];
    const int64_t in_span = share(count, std::min(2 * span_, sequence_->size), sequence_->size);
    const int64_t width = std::min(count, std::max({in_span, 2 * rule_.size, int64_t{32}}));
    const int64_t first = share(count, time, sequence_->size) + count - width / 2;
    return all[(first + random.below(width)) % count];
  }

  // Replaces the numbers of a batch's runs with their rows.
  void fill(PlannedBatch& batch) const {
    const bool is_given_again = std::exchange(batch.repeated, 0) > 0;
    Random random(mix(batch.key));
    std::vector<int64_t> controls;
    for (const int64_t number : std::exchange(batch.rows, {})) {
      const GroupRun& run = runs_[number];
      const std::span<const int64_t> all = lists_[run.group];
      const int64_t own = run.end - run.begin;
      const int64_t length = rule_.short_run == ShortRun::Repeat ? rule_.size : own;
      for (int64_t i = 0; i < length; ++i) {
        // A short run goes on with the rows before it, which were decoded last.
        const int64_t row = all[i < own ? run.begin + i : run.end - 1 - i % run.end];
        batch.rows.push_back(row);
        if (!rule_.control.empty()) controls.push_back(draw_control(row, run.time, random));
      }
      batch.repeated += is_given_again ? length : length - own;
      batch.run_lengths.push_back(length);
    }
    batch.controls = std::ssize(controls);
    batch.rows.insert(batch.rows.end(), controls.begin(), controls.end());
  }

  SequencePtr sequence_;
  Dealing dealing_;
  Groups rule_;
  std::shared_ptr<const RowGroups> groups_;
  // The rows that are mixed together; 0 if the order has no blocks.
  int64_t span_;
  Lists lists_;
  std::vector<GroupRun> runs_;
  int64_t in_dropped_runs_ = 0;
  SchedulePtr batches_;
};

}  // namespace

Batching group_batching(const Groups& rule, const ColumnByName& column) {
  const auto groups = std::make_shared<const RowGroups>(rule, column);
  int64_t used = 0;
  int64_t waiting = 1;
  int64_t longest = rule.short_run == ShortRun::Repeat ? rule.size : 1;
  for (const int64_t size : groups->sizes()) {
    used += size > 0 ? 1 : 0;
    waiting += std::min(size, rule.size - 1);
    longest = std::max(longest, std::min(size, rule.size));
  }
  const int64_t rows = rule.groups * longest * (rule.control.empty() ? 1 : 2);
  Batching batching = fixed_size_batching(rows, rows);
  batching.waiting_rows = waiting;
  batching.has_controls = !rule.control.empty();
  batching.text = [rule, used](const Order&) {
    return fmt::format("{} x {} rows, each run from one of {} groups{}", count_text(rule.groups),
                       count_text(rule.size), count_text(used),
                       rule.control.empty() ? "" : ", and a control for each row");
  };
  batching.identity = {
      {"batching",
       fmt::format("Groups({}, {}, {})", rule.size, rule.groups,
                   std::array{"repeat", "drop", "keep"}.at(static_cast<size_t>(rule.short_run)))},
      {"groups and controls", digest_text(groups->key())}};
  batching.cut = [rule, groups](SequencePtr sequence, const Dealing& dealing) {
    return std::make_shared<GroupSchedule>(std::move(sequence), dealing, rule, groups);
  };
  return batching;
}

}  // namespace batchmill
