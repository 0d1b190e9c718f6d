#pragma once

#include <atomic>
#include <memory>
#include <vector>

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
  std::shared_ptr<const Resident> resident;
  /// Batches are submitted together until they weigh this much, or until one ends its window.
  int64_t window_bytes = 0;
  /// If the budget has a pool: the blocks that enter it, one or more at a time.
  std::shared_ptr<const Blocks> blocks;
  std::shared_ptr<TrafficMeter> meter;
};

/// A planned batch, numbered and weighed.
struct Request {
  PlannedBatch planned;
  int64_t number = 0;
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  /// What gathering takes besides, for rows that it has to unpack.
  int64_t unpacked_bytes = 0;
};

using Requests = std::vector<std::shared_ptr<const Request>>;

Request weigh(PlannedBatch planned, int64_t number, const EngineSetup& setup);

/// Makes a request's batch. `input` is asked in turn for each column that is not resident, and may
/// return a Picked of the Rows that it is given to fill.
Batch collate(const Request& request, const EngineSetup& setup, Allocator& memory,
              Executor& executor, const std::function<Picked(size_t column, Rows& room)>& input);

}  // namespace batchmill
