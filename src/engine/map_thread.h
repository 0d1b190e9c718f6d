#pragma once

#include <thread>

#include "engine/maps.h"
#include "engine/supply.h"

namespace batchmill {

/// Runs a loader's maps over gathered batches, one at a time and in their order.
///
/// The thread is not an Executor's, since a user's function never calls `check_interrupt`, and may
/// itself drop the epoch. So the thread may have to be left behind, and shares all that it uses.
class MapThread {
 public:
  /// `first` is the number of the first request.
  MapThread(Maps maps, int64_t first);
  MapThread(const MapThread&) = delete;
  MapThread& operator=(const MapThread&) = delete;
  ~MapThread();

  /// Any thread may bring a request's batch, in any order. `key` is that of its plan.
  void put(int64_t number, uint64_t key, Gathered gathered);

  /// What the maps made of a batch. Unlike an error in the data, theirs does not end the epoch.
  struct Mapped {
    Batch batch;
    std::exception_ptr error;
  };

  /// The oldest batch not yet taken, or nothing if it takes longer than `wait`. Throws the error
  /// that came in place of that batch, on this call and on every later one.
  std::optional<Mapped> take(std::chrono::milliseconds wait);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace batchmill
