#pragma once

#include <condition_variable>
#include <exception>
#include <list>
#include <map>

#include "core/executor.h"
#include "engine/window.h"

namespace batchmill {

/// Chooses what an Executor's threads do next: gather, plan or read. One thread calls these
/// methods.
class Workers {
 public:
  explicit Workers(std::shared_ptr<const EngineSetup> setup);

  /// Whether a window that is submitted now would be the next to start.
  bool wants_window();

  /// Requests are numbered without gaps, within a window and from one to the next. `next` is the
  /// window that will follow, if the setup has a read-ahead.
  void submit(Requests requests, Requests next);

  /// The batch of the oldest request not yet taken, or nothing if it takes a while. Throws the
  /// error that belongs to that batch, on this call and on every later one.
  std::optional<Batch> take(const Request& request);

 private:
  using Guard = Executor::Guard;

  /// A window on its way through the threads.
  struct Entry {
    enum class Phase : std::uint8_t { Waiting, Planning, Reading, Ready };

    Requests requests;
    Requests next;
    Phase phase = Phase::Waiting;
    Arena arena;
    std::unique_ptr<Window> window;
    size_t stage = 0;
    /// Tasks of the stage, and then batches, that have started and that have ended.
    size_t started = 0;
    size_t ended = 0;
    std::exception_ptr error;
  };
  using Entries = std::list<Entry>;

  struct Result {
    std::optional<Batch> batch;
    std::exception_ptr error;
  };

  bool try_gather(Guard& guard);
  bool try_read(Guard& guard);
  bool try_plan(Guard& guard);
  void advance(Entries::iterator entry);
  void narrow_down(Entries::iterator entry);
  void retire(Entries::iterator entry);

  const std::shared_ptr<const EngineSetup> setup_;
  const std::shared_ptr<BufferPool> pool_;
  std::condition_variable result_came_;
  /// Only the window that is being planned or read touches it.
  ReadAhead read_ahead_;
  Entries entries_;
  std::vector<Arena> free_arenas_;
  std::vector<Scratch> free_scratch_;
  std::map<int64_t, Result> results_;
  /// Of the batches that are being gathered or wait to be taken.
  int64_t ahead_ = 0;
  int64_t ahead_bytes_ = 0;
  /// Last, so that its threads end before what they use.
  Executor executor_;
};

}  // namespace batchmill
