#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "engine/maps.h"
#include "engine/planner.h"

namespace batchmill {

/// What a loader knows of an epoch that has started.
struct Cursor {
  Position position;
  /// This rank's batches in the whole epoch, unless they are row lists.
  std::optional<int64_t> size;
  /// False once the epoch has ended or was abandoned.
  std::atomic<bool> running = true;
};

/// Where a loader is. It needs no plan, so a host can move it before the ranks are known, and give
/// it to the loader that it makes once they are.
struct Bookmark {
  /// As `Loader::set_epoch`.
  void set_epoch(int64_t epoch);

  /// Goes to a saved position. Whether that suits the data is for a loader to check.
  void load(std::string_view state);

  /// The next epoch's number, and the state that it continues, if any.
  std::pair<int64_t, std::optional<std::string>> start() const;

  /// The latest epoch, if it still runs.
  std::shared_ptr<Cursor> running() const;

  /// Guards all below, and the cursors' positions.
  mutable Mutex mutex;
  /// Where the next epoch starts, and the state that said so.
  Position next;
  std::optional<std::string> loaded;
  /// The latest epoch, until it ends or the position is set.
  std::shared_ptr<Cursor> current;
};

struct Loader::State {
  /// Where the next epoch starts on these ranks.
  Position next() const {
    const std::lock_guard lock(bookmark->mutex);
    return planner.continued(bookmark->next);
  }

  const Maps maps;
  const Planner planner;
  const std::shared_ptr<Bookmark> bookmark;
  const std::shared_ptr<TrafficMeter> meter = std::make_shared<TrafficMeter>();
  std::atomic<bool> has_begun = false;
  /// The bookmark's mutex guards these too.
  std::shared_ptr<const Resident> resident;
  Stats stats;
};

}  // namespace batchmill
