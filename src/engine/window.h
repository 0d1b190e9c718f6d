#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "engine/read_ahead.h"
#include "engine/resident.h"

namespace batchmill {

/// Traffic that any thread may add to or look at.
struct TrafficMeter {
  std::atomic<int64_t> read = 0;
  std::atomic<int64_t> decoded = 0;
  std::atomic<int64_t> used = 0;

  void add(const Traffic& traffic) {
    read += traffic.read;
    decoded += traffic.decoded;
    used += traffic.used;
  }
};

/// All that an engine works from. None of it changes while the engine runs.
struct EngineSetup {
  std::shared_ptr<const Collator> collator;
  Costs costs;
  Budget budget;
  Reading reading;
  Resident resident;
  /// Batches are read together until they weigh this much, or until one ends its window.
  int64_t window_bytes = 0;
  /// The room for a ReadAhead, or 0 if windows need none, and the chunks that it follows.
  int64_t read_ahead_bytes = 0;
  Blocks chunks;
  std::shared_ptr<TrafficMeter> meter;
};

/// A planned batch, numbered and weighed.
struct Request {
  PlannedBatch planned;
  int64_t number = 0;
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
};

using Requests = std::vector<std::shared_ptr<const Request>>;

Request weigh(PlannedBatch planned, int64_t number, const EngineSetup& setup);

/// The rows of some batches, decoded together in storage order.
class Window {
 public:
  /// Plans the reads, with their results in `arena`. A window of one batch reads its dense
  /// fields straight into buffers from `batches`, which saves their copy.
  /// A larger one takes what it can from `read_ahead`, if the setup has one, and refills it for
  /// `next`.
  Window(const Requests& requests, const Requests& next, const EngineSetup& setup, Arena& arena,
         Allocator& batches, ReadAhead& read_ahead);

  const Stages& stages() const { return stages_; }

  /// Frees what only the reads needed. Call it when all stages have run.
  void end_reading();

  /// Makes the batch of the window's request `index`.
  Batch collate(size_t index, const Request& request, Allocator& memory, Executor& executor) const;

 private:
  void refill(ReadAhead& read_ahead, std::span<const Run> runs, const Requests& next);

  const EngineSetup& setup_;
  /// The slot of each row of each request, and where each request's begin.
  std::vector<int64_t> slots_;
  std::vector<size_t> starts_;
  std::vector<Rows> columns_;
  std::vector<bool> is_own_;
  std::unique_ptr<ReadJob> job_;
  Stages stages_;
};

}  // namespace batchmill
