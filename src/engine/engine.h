// The engine runs planned batches ahead of their consumer, inside a memory budget.
//
// The consumer's thread weighs each planned batch into a *request* (setup.h). Workers (workers.h)
// has an Executor's threads read rows and gather batches, and hands those back in order. A user's
// *maps* (maps.h) take them on the way, on a thread of their own (map_thread.h).
//
// Between its decoding and its batch a row is with a *supply* (supply.h): packed in the rolling
// *pool*, or where it was decoded if a *window* of neighbouring batches uses all that was read.
// Columns that fit stay *resident* (resident.h). planner.h chooses the order and the budget of a
// loader's engine, and scan.h those of a single pass.

#pragma once

#include <sys/types.h>

#include <deque>

#include "engine/maps.h"
#include "engine/setup.h"

namespace batchmill {

class Workers;

/// Runs a source of row lists ahead of its consumer, inside a memory budget.
class Engine {
 public:
  Engine(std::shared_ptr<const EngineSetup> setup, BatchSource source, Maps maps = {});
  ~Engine();

  struct Delivery {
    Batch batch;
    std::shared_ptr<const Request> request;
    /// What a map threw in place of giving the batch.
    std::exception_ptr map_error;
  };

  /// Nothing at the end. An error, whether in the data or from the source, is thrown at the batch
  /// that it belongs to, and by every later call. An interruption is thrown at once, and once.
  std::optional<Delivery> next();

  /// Gives the warnings that the values of batches have raised, each once. One may throw.
  void pass_on_warnings() const { setup_->collator->pass_on_warnings(); }

  /// Has the latest delivery made again, from the data, since its batch may have been changed.
  void put_back(std::shared_ptr<const Request> request);

 private:
  void restart_after_fork();
  Requests next_window();
  void feed();
  bool refill();

  std::shared_ptr<const EngineSetup> setup_;
  BatchSource source_;
  Maps maps_;
  std::exception_ptr source_error_;
  std::deque<PlannedBatch> unweighed_;
  int64_t numbered_ = 0;
  /// All that the source has given and the consumer has not taken. The workers have the first
  /// `submitted_`.
  std::deque<std::shared_ptr<const Request>> requests_;
  size_t submitted_ = 0;
  bool submitted_end_ = false;
  std::unique_ptr<Workers> workers_;
  pid_t process_;
};

}  // namespace batchmill
