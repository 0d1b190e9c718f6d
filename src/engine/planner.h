#pragma once

#include <atomic>
#include <memory>

#include "cache/folder.h"
#include "core/interruption.h"
#include "engine/cost_model.h"
#include "engine/options.h"
#include "engine/position.h"
#include "engine/ranks.h"
#include "engine/setup.h"

namespace batchmill {

/// All that follows from a loader's dataset and options. It is safe to share.
class Planner {
 public:
  /// Reads row lengths, the field to balance, and a sample of each sparse field that is not kept.
  Planner(Dataset dataset, LoaderOptions options);

  const Dataset& dataset() const { return dataset_; }
  const Ranks& ranks() const { return ranks_; }
  const LoaderOptions& options() const { return options_; }
  const Batching& batching() const { return batching_; }

  /// `position` with a last phase on this world size, to which steps can be added.
  Position continued(Position position) const;

  /// The batches of the last phase of `position`, or null for row lists. The latest are kept, since
  /// token batches take a pass over all lengths to count.
  SchedulePtr schedule(Position position) const;

  /// This rank's number of batches in the whole epoch of `position`; nothing for row lists.
  std::optional<int64_t> steps(const Position& position) const;

  /// This rank's batches from `position` on.
  BatchSource batches(const Position& position) const;

  /// What a state saved at `position` is valid for.
  Fingerprint fingerprint(const Position& position) const;

  /// Decodes the resident columns, so it is slow.
  std::shared_ptr<const Resident> load_resident(TrafficMeter& meter) const;

  /// What an engine needs to read an order, which may be a saved one.
  std::shared_ptr<const EngineSetup> setup(const Order& saved,
                                           std::shared_ptr<const Resident> resident,
                                           std::shared_ptr<TrafficMeter> meter) const;

  /// The text of `Loader::explain`.
  std::string explain() const;

  /// Gives the disk cache's warning, once it has one. Call it on the caller's thread.
  void warn_of_cache() const;

 private:
  /// These are in disk_cache.cpp.
  std::shared_ptr<const Collator> collator_over_cache() const;
  bool fills_cache() const;
  bool expects_whole_cache() const;
  Traffic fill_cache(const CostModel& model) const;
  bool reads_rows_from_cache(const CostModel& model, const Order& order) const;
  CostModel over_whole_cache(CostModel model) const;
  std::string explain_cache() const;

  void warn_of_poor_mixing() const;

  std::shared_ptr<const Collator> reading_collator() const {
    return reading_collator_.get([&] { return collator_over_cache(); });
  }

  /// `order` may be a saved one, from another budget, world size or version.
  Sampling sampling(const Order& order) const;
  /// The order that reads have to reckon with: row lists may hold any rows.
  Order read_order(const Order& order) const {
    return batching_.cut ? order : Order{Order::Kind::Exact};
  }

  Dataset dataset_;
  LoaderOptions options_;
  cache::CacheFolderPtr disk_cache_;
  /// Whether `fill_cache` stored all that it set out to.
  mutable std::atomic<bool> cache_is_whole_ = false;
  Ranks ranks_;
  std::shared_ptr<const Collator> collator_;
  Batching batching_;
  /// They differ if all the data can be kept only by packing it.
  CostModel plain_model_;
  CostModel model_;
  Population population_{options_};
  OrderChoice choice_;
  SlowLazy<std::shared_ptr<const Collator>> reading_collator_;
  SlowLazy<Sampling> own_sampling_;
  SlowLazy<Fingerprint> fingerprint_;
  mutable Mutex latest_mutex_;
  mutable Position latest_position_;
  mutable SchedulePtr latest_schedule_;
};

/// Without `read_lengths` it serves only to check the options.
Collator make_collator(const Dataset& dataset, const LoaderOptions& options,
                       bool read_lengths = true);

}  // namespace batchmill
