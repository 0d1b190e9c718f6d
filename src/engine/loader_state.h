#pragma once

#include <memory>

#include "engine/planner.h"

namespace batchmill {

/// What a loader knows of an epoch that has started.
struct Cursor {
  Position position;
  /// This rank's batches in the whole epoch.
  int64_t size = 0;
  /// False once the epoch has ended or was abandoned.
  bool running = true;
};

struct Loader::State {
  State(Dataset dataset, LoaderOptions options) : planner(std::move(dataset), std::move(options)) {}

  const Planner planner;
  const std::shared_ptr<TrafficMeter> meter = std::make_shared<TrafficMeter>();

  /// Guards all below, and the cursors.
  mutable Mutex mutex;
  /// Where the next epoch starts.
  Position next;
  /// The latest epoch, until it ends or the position is set.
  std::shared_ptr<Cursor> current;
  std::shared_ptr<const EngineSetup> setup;
  Stats stats;
};

/// This rank's batches in the epoch of `position`, whose last phase has `schedule`.
int64_t epoch_size(const Position& position, const Schedule& schedule, int rank);

}  // namespace batchmill
