#pragma once

#include <condition_variable>
#include <map>

#include "engine/supply.h"

namespace batchmill {

/// Chooses what an Executor's threads do next: gather a batch, work for the Supply, or read. One
/// thread calls these methods.
class Workers {
 public:
  explicit Workers(std::shared_ptr<const EngineSetup> setup);

  /// As for a Supply.
  bool wants_more();
  void submit(Requests requests);

  /// The batch of the oldest request not yet taken, or nothing if it takes a while. Throws the
  /// error that belongs to that batch, on this call and on every later one.
  std::optional<Batch> take(const Request& request);

 private:
  using Guard = Executor::Guard;

  bool try_gather(Guard& guard);

  const std::shared_ptr<const EngineSetup> setup_;
  const std::shared_ptr<BufferPool> buffers_;
  std::condition_variable result_came_;
  std::optional<Reader> reader_;
  std::unique_ptr<Supply> supply_;
  std::map<int64_t, Gathered> results_;
  /// Of the batches that are being gathered or wait to be taken.
  int64_t ahead_ = 0;
  int64_t ahead_bytes_ = 0;
  /// Last, so that its threads end before what they use.
  Executor executor_;
};

}  // namespace batchmill
