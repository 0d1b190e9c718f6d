#pragma once

#include <condition_variable>
#include <map>

#include "engine/map_thread.h"

namespace batchmill {

/// Chooses what an Executor's threads do next: gather a batch, work for the Supply, or read. One
/// thread calls these methods.
class Workers {
 public:
  /// `first` is the number of the first request.
  Workers(std::shared_ptr<const EngineSetup> setup, const Maps& maps, int64_t first);

  /// As for a Supply.
  bool wants_more();
  void submit(Requests requests);

  /// The batch of the oldest request not yet taken, or nothing if it takes a while. Throws the
  /// error that belongs to that batch, on this call and on every later one.
  std::optional<MapThread::Mapped> take(const Request& request);

 private:
  using Guard = Executor::Guard;

  std::optional<MapThread::Mapped> take_gathered(int64_t number);
  bool try_gather(Guard& guard);

  const std::shared_ptr<const EngineSetup> setup_;
  const std::shared_ptr<BufferPool> buffers_;
  std::condition_variable result_came_;
  std::optional<Reader> reader_;
  std::unique_ptr<Supply> supply_;
  /// Gathered batches go to the first if there are maps, and else to the second.
  std::unique_ptr<MapThread> map_thread_;
  std::map<int64_t, Gathered> results_;
  /// Of the batches that are being gathered or wait to be taken.
  int64_t ahead_ = 0;
  int64_t ahead_bytes_ = 0;
  /// Last, so that its threads end before what they use.
  Executor executor_;
};

}  // namespace batchmill
