#include "engine/map_thread.h"

#include <condition_variable>
#include <deque>
#include <map>

#include "core/random.h"
#include "core/sync.h"

namespace batchmill {
namespace {

using Clock = std::chrono::steady_clock;
using Guard = std::unique_lock<std::mutex>;

// A function's results are of any size and outside the budget, so few may wait.
constexpr size_t kMostResults = 3;

}  // namespace

// No batch or error is dropped under the mutex, since that may take a host's lock.
struct MapThread::Shared {
  Shared(Maps all, int64_t first) : maps(std::move(all)), next(first) {}

  void serve();
  void apply(Mapped& mapped, uint64_t key, Guard& guard);
  bool wait_for_end();

  struct Input {
    uint64_t key;
    Gathered gathered;
  };

  const Maps maps;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<int64_t, Input> inputs;
  int64_t next;
  std::deque<Mapped> results;
  /// Of the batch after the last of `results`.
  std::exception_ptr data_error;
  bool stopping = false;
  /// When to stop waiting for the call that is under way.
  std::optional<Clock::time_point> deadline;
};

void MapThread::Shared::serve() {
  Guard guard(mutex);
  while (!data_error) {
    changed.wait(guard, [&] {
      return stopping || (inputs.contains(next) && results.size() < kMostResults);
    });
    if (stopping) return;
    Input input = std::move(inputs.extract(next++).mapped());
    if (input.gathered.batch) {
      Mapped mapped{*std::move(input.gathered.batch)};
      apply(mapped, input.key, guard);
      results.push_back(std::move(mapped));
    } else {
      data_error = std::move(input.gathered.error);
    }
    changed.notify_all();
  }
}

void MapThread::Shared::apply(Mapped& mapped, uint64_t key, Guard& guard) {
  // Only random maps are counted, so that adding another kind changes no draw.
  int64_t random_maps = 0;
  for (const auto& map : maps) {
    if (mapped.error || stopping) return;
    const BatchMap::Traits& traits = map->traits();
    const uint64_t seed = traits.is_random ? key_of(key_of_text("Map", key), random_maps++) : 0;
    if (traits.patience) deadline = Clock::now() + *traits.patience;
    mapped.error =
        Executor::unlocked(guard, [&] { mapped.batch = (*map)(std::move(mapped.batch), seed); });
    deadline.reset();
  }
}

// False if the call that is under way has used up its patience.
bool MapThread::Shared::wait_for_end() {
  Guard guard(mutex);
  if (!deadline) return true;
  const Clock::time_point until = *deadline;
  return changed.wait_until(guard, until, [&] { return !deadline; });
}

MapThread::MapThread(Maps maps, int64_t first)
    : shared_(std::make_shared<Shared>(std::move(maps), first)),
      thread_([shared = shared_] { shared->serve(); }) {}

MapThread::~MapThread() {
  // These go now, even if the thread stays.
  std::map<int64_t, Shared::Input> inputs;
  std::deque<Mapped> results;
  {
    const Guard guard(shared_->mutex);
    shared_->stopping = true;
    inputs.swap(shared_->inputs);
    results.swap(shared_->results);
  }
  shared_->changed.notify_all();
  // A host's garbage collector may run on any thread, this one too.
  if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
    return;
  }
  wait_for_others([this] { shared_->wait_for_end() ? thread_.join() : thread_.detach(); });
}

void MapThread::put(int64_t number, uint64_t key, Gathered gathered) {
  const Guard guard(shared_->mutex);
  shared_->inputs.emplace(number, Shared::Input{key, std::move(gathered)});
  shared_->changed.notify_all();
}

std::optional<MapThread::Mapped> MapThread::take(std::chrono::milliseconds wait) {
  Shared& shared = *shared_;
  Guard guard(shared.mutex);
  const auto has_come = [&] { return !shared.results.empty() || shared.data_error; };
  if (!shared.changed.wait_for(guard, wait, has_come)) return std::nullopt;
  if (shared.results.empty()) std::rethrow_exception(shared.data_error);
  Mapped mapped = std::move(shared.results.front());
  shared.results.pop_front();
  shared.changed.notify_all();
  return mapped;
}

}  // namespace batchmill
