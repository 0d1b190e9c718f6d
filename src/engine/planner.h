#pragma once

#include <map>
#include <memory>

#include "engine/choose_order.h"
#include "engine/options.h"
#include "engine/position.h"
#include "engine/window.h"

namespace batchmill {

/// All that follows from a loader's dataset and options. It is safe to share.
class Planner {
 public:
  /// Reads row lengths, and the field to balance, but no other rows.
  Planner(Dataset dataset, LoaderOptions options);

  const Dataset& dataset() const { return dataset_; }
  const LoaderOptions& options() const { return options_; }
  const Ranks& ranks() const { return ranks_; }
  const Collator& collator() const { return *collator_; }
  const Costs& costs() const { return costs_; }
  const Budget& budget() const { return budget_; }
  const OrderChoice& choice() const { return choice_; }
  const std::optional<TokenSurvey>& tokens() const { return tokens_; }
  Reading reading() const;

  /// The room for rows that are carried from one window to the next; 0 where that would not pay.
  int64_t carry_bytes() const;

  /// `position` with a last stint on this world size, to which steps can be added.
  Position continued(Position position) const;

  /// `order` may be a saved one, from another budget or world size.
  Plan plan(const Order& order) const;

  /// The batches of the last stint of `position`. The latest are kept, since token batches take a
  /// pass over all lengths to count.
  SchedulePtr schedule(const Position& position) const;

  /// What a state saved at `position` is valid for.
  Fingerprint fingerprint(const Position& position) const;

  /// Decodes the resident columns, so it is slow.
  std::shared_ptr<const EngineSetup> make_setup(std::shared_ptr<TrafficMeter> meter) const;

 private:
  Plan make_plan(const Order& order) const;
  int64_t useful_window_bytes(const EngineSetup& setup) const;

  Dataset dataset_;
  LoaderOptions options_;
  Ranks ranks_;
  std::shared_ptr<const Collator> collator_;
  std::optional<TokenSurvey> tokens_;
  Costs costs_;
  Budget budget_;
  int64_t classes_ = 1;
  OrderChoice choice_;
  Lazy<Plan> own_plan_;
  Lazy<Fingerprint> fingerprint_;
  mutable Mutex latest_mutex_;
  mutable Position latest_position_;
  mutable SchedulePtr latest_schedule_;
};

/// Without `read_lengths` it serves only to check the options.
Collator make_collator(const Dataset& dataset, const LoaderOptions& options,
                       bool read_lengths = true);

}  // namespace batchmill
