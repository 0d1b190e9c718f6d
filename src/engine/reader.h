#pragma once

#include <list>

#include "core/executor.h"
#include "engine/setup.h"

namespace batchmill {

/// Hands the tasks of reads to an Executor's threads, the oldest read first, and to no more threads
/// at once than the scratch allows. Call it with the executor's lock held.
class Reader {
 public:
  /// Is called with the lock held, when no task is running any more. The error may be null.
  using Done = std::function<void(std::exception_ptr)>;

  Reader(const EngineSetup& setup, Executor& executor);

  void start(Stages stages, Done done);

  /// Whether a task waits for a thread.
  bool has_task() const;

  /// Runs one task, if one can start.
  bool try_read(Executor::Guard& guard);

 private:
  struct Read {
    Stages stages;
    Done done;
    size_t stage = 0;
    /// Tasks of that stage.
    size_t started = 0;
    size_t ended = 0;
    std::exception_ptr error;

    bool has_task() const { return !error && started < stages[stage].size(); }
  };

  TrafficMeter& meter_;
  Executor& executor_;
  std::list<Read> reads_;
  std::vector<Scratch> free_scratch_;
};

/// Ends the planning of a job that reads for an engine.
Stages seal(ReadJob& job, const EngineSetup& setup);

}  // namespace batchmill
