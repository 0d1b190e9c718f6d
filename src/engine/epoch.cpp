#include <chrono>

#include "core/progress.h"
#include "engine/engine.h"
#include "engine/loader_state.h"

namespace batchmill {
namespace {

BatchSource every_nth(BatchSource source, int first, int stride) {
  return [source = std::move(source), first, stride, place = int64_t{0}]() mutable {
    std::vector<PlannedBatch> kept;
    while (kept.empty()) {
      std::vector<PlannedBatch> batches = source();
      if (batches.empty()) break;
      const bool ends_window = batches.back().ends_window;
      for (PlannedBatch& batch : batches) {
        if (place++ % stride == first) kept.push_back(std::move(batch));
      }
      if (!kept.empty()) kept.back().ends_window = ends_window;
    }
    return kept;
  };
}

}  // namespace

struct Epoch::State {
  State(std::shared_ptr<Loader::State> owner, int first, int stride)
      : loader(std::move(owner)), worker(first), workers(stride) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (cursor) cursor->running = false;
  }

  void try_start();
  void finish();

  std::shared_ptr<Loader::State> loader;
  int worker;
  int workers;
  std::shared_ptr<Cursor> cursor;
  std::unique_ptr<Engine> engine;
  std::optional<Progress> progress;
  /// The batch that was offered and is not yet accepted.
  std::shared_ptr<const Request> offered;
  /// For the stats, until they are counted there.
  int64_t dropped = 0;
  double waited = 0;
};

// The slow parts come first and hold no lock, so an interruption leaves the loader as it was.
// So does a move of the bookmark meanwhile, as when another thread has taken this epoch.
void Epoch::State::try_start() {
  const Planner& planner = loader->planner;
  Bookmark& bookmark = *loader->bookmark;
  std::unique_lock lock(bookmark.mutex);
  auto resident = loader->resident;
  lock.unlock();

  if (!resident) resident = planner.load_resident(*loader->meter);
  const auto started = std::make_shared<Cursor>();
  const Position& position = started->position = loader->next();
  started->size = planner.steps(position);
  if (const SchedulePtr schedule = planner.schedule(position)) dropped = schedule->dropped();
  BatchSource source = planner.batches(position);
  if (workers > 1) source = every_nth(std::move(source), worker, workers);
  engine = std::make_unique<Engine>(planner.setup(position.order, resident, loader->meter),
                                    std::move(source), loader->maps);

  lock.lock();
  loader->resident = std::move(resident);
  if (planner.continued(bookmark.next) != position) return;
  bookmark.next = {position.epoch + 1};
  bookmark.loaded.reset();
  bookmark.current = cursor = started;
  if (planner.options().progress && planner.ranks().rank == 0) {
    progress.emplace(fmt::format("epoch {}", position.epoch), started->size, "rows");
  }
}

void Epoch::State::finish() {
  engine.reset();
  progress.reset();
  cursor->running = false;
  const std::lock_guard lock(loader->bookmark->mutex);
  loader->stats.rows_dropped += std::exchange(dropped, 0);
  loader->stats.wait_seconds += std::exchange(waited, 0);
  if (loader->bookmark->current == cursor) loader->bookmark->current = nullptr;
}

Epoch Loader::share_of_epoch(int worker, int workers) {
  if (worker < 0 || worker >= workers) {
    fail<ValueError>("expected a worker of 0 or more and below {}, found {}", workers, worker);
  }
  require_known(state_->planner.ranks());
  if (!state_->has_begun.exchange(true)) warn_of_unshared_tasks(state_->planner.options());
  return Epoch(std::make_unique<Epoch::State>(state_, worker, workers));
}

Epoch::Epoch(std::unique_ptr<State> state) : state_(std::move(state)) {}
Epoch::Epoch(Epoch&&) noexcept = default;
Epoch& Epoch::operator=(Epoch&&) noexcept = default;
Epoch::~Epoch() = default;

void Epoch::start() {
  while (!state_->cursor) state_->try_start();
}

std::optional<Batch> Epoch::offer() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point asked = Clock::now();
  State& state = *state_;
  start();
  if (!state.cursor->running) return std::nullopt;
  // A warning may throw, so it comes while no batch is in hand.
  state.loader->planner.warn_of_cache();
  if (state.offered) state.engine->put_back(std::exchange(state.offered, nullptr));
  std::optional<Engine::Delivery> delivery = state.engine->next();
  state.waited += std::chrono::duration<double>(Clock::now() - asked).count();
  if (!delivery) {
    state.finish();
    state.loader->planner.warn_of_cache();
    return std::nullopt;
  }
  state.offered = std::move(delivery->request);
  // If this throws, the batch is offered again.
  state.engine->pass_on_warnings();
  if (state.progress) {
    state.progress->update(state.cursor->position.steps() + state.workers,
                           state.offered->planned.served());
  }
  if (delivery->map_error) {
    // It counts as served, so that the caller can go on with the next.
    accept();
    std::rethrow_exception(delivery->map_error);
  }
  return std::move(delivery->batch);
}

void Epoch::accept() {
  State& state = *state_;
  const auto request = std::exchange(state.offered, nullptr);
  if (!request) return;
  const std::lock_guard lock(state.loader->bookmark->mutex);
  Cursor& cursor = *state.cursor;
  cursor.position.phases.back().steps += state.workers;
  Stats& stats = state.loader->stats;
  ++stats.batches;
  stats.rows += request->planned.served();
  stats.rows_repeated += request->planned.repeated;
  stats.rows_truncated += request->planned.truncated;
  stats.wait_seconds += std::exchange(state.waited, 0);
  // With the last batch, since a caller who counts batches never sees the end.
  if (cursor.position.steps() == cursor.size) stats.rows_dropped += std::exchange(state.dropped, 0);
}

std::optional<Batch> Epoch::next() {
  std::optional<Batch> batch = offer();
  accept();
  return batch;
}

}  // namespace batchmill
