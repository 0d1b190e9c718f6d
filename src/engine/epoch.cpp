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
  explicit State(std::shared_ptr<Loader::State> owner) : loader(std::move(owner)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    const std::lock_guard lock(loader->mutex);
    if (cursor) cursor->running = false;
  }

  void start();
  void count(const Engine::Delivery& delivery, double seconds);
  void count_dropped();
  void finish();

  std::shared_ptr<Loader::State> loader;
  std::shared_ptr<Cursor> cursor;
  SchedulePtr schedule;
  std::unique_ptr<Engine> engine;
  std::optional<Progress> progress;
  int64_t done = 0;
  bool counted_dropped = false;
  int worker = 0;
  int workers = 1;
};

// The slow parts come first and hold no lock, so an interruption leaves the loader as it was.
void Epoch::State::start() {
  const Planner& planner = loader->planner;
  std::unique_lock lock(loader->mutex);
  auto setup = loader->setup;
  const auto started = std::make_shared<Cursor>(Cursor{planner.continued(loader->next)});
  lock.unlock();

  if (!setup) setup = planner.make_setup(loader->meter);
  const Position& position = started->position;
  const int rank = planner.ranks().rank;
  schedule = planner.schedule(position);
  if (schedule) started->size = epoch_size(position, *schedule, rank);
  BatchSource source = planner.batches(position);
  if (workers > 1) source = every_nth(std::move(source), worker, workers);
  engine = std::make_unique<Engine>(setup, std::move(source));
  done = position.steps();
  if (planner.options().progress && rank == 0) {
    progress.emplace(fmt::format("epoch {}", position.epoch),
                     schedule ? std::optional(started->size) : std::nullopt, "rows");
  }

  lock.lock();
  loader->setup = std::move(setup);
  loader->next = {position.epoch + 1};
  loader->current = cursor = started;
}

void Epoch::State::count(const Engine::Delivery& delivery, double seconds) {
  {
    const std::lock_guard lock(loader->mutex);
    cursor->position.phases.back().steps += workers;
    ++loader->stats.batches;
    loader->stats.rows += delivery.batch.size();
    loader->stats.rows_repeated += delivery.request->planned.repeated;
    loader->stats.rows_truncated += delivery.request->planned.truncated;
    loader->stats.wait_seconds += seconds;
  }
  ++done;
  if (progress) progress->update(done, delivery.batch.size());
  if (done == cursor->size) count_dropped();
}

// With the last batch, since a caller who counts batches never sees the end.
void Epoch::State::count_dropped() {
  if (!schedule || std::exchange(counted_dropped, true)) return;
  const int64_t dropped = schedule->dropped();
  const std::lock_guard lock(loader->mutex);
  loader->stats.rows_dropped += dropped;
}

void Epoch::State::finish() {
  engine.reset();
  progress.reset();
  count_dropped();
  const std::lock_guard lock(loader->mutex);
  cursor->running = false;
  if (loader->current == cursor) loader->current = nullptr;
}

Epoch Loader::share_of_epoch(int worker, int workers) {
  if (worker < 0 || worker >= workers) {
    fail<ValueError>("expected a worker of 0 or more and below {}, found {}", workers, worker);
  }
  auto state = std::make_unique<Epoch::State>(state_);
  state->worker = worker;
  state->workers = workers;
  return Epoch(std::move(state));
}

Epoch::Epoch(std::unique_ptr<State> state) : state_(std::move(state)) {}
Epoch::Epoch(Epoch&&) noexcept = default;
Epoch& Epoch::operator=(Epoch&&) noexcept = default;
Epoch::~Epoch() = default;

std::optional<Batch> Epoch::next() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point asked = Clock::now();
  if (!state_->cursor) state_->start();
  if (!state_->engine) return std::nullopt;
  std::optional<Engine::Delivery> delivery = state_->engine->next();
  if (!delivery) {
    state_->finish();
    return std::nullopt;
  }
  state_->count(*delivery, std::chrono::duration<double>(Clock::now() - asked).count());
  return std::move(delivery->batch);
}

}  // namespace batchmill
