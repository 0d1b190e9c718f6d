#include "batchmill/loader.h"

#include "engine/loader_state.h"

namespace batchmill {

int64_t epoch_size(const Position& position, const Schedule& schedule, int rank) {
  return position.steps() - position.phases.back().steps + schedule.steps(rank);
}

Loader::Loader(Dataset dataset, LoaderOptions options)
    : state_(std::make_shared<State>(std::move(dataset), std::move(options))) {}

void Loader::check(const Dataset& dataset, const LoaderOptions& options) {
  check_options(dataset, options);
  make_collator(dataset, options, false);
}

void Loader::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch == INT64_MAX)
    fail<ValueError>("expected an epoch of 0 or more, found {}", epoch);
  const std::lock_guard lock(state_->mutex);
  if (state_->next.epoch != epoch) state_->next = {epoch};
  if (!state_->current) return;
  // A caller who counts batches never asks past the last one, so its epoch seems to run on.
  const Cursor& cursor = *state_->current;
  const bool spent = !state_->planner.options().sampler && cursor.position.steps() >= cursor.size;
  if (!cursor.running || (spent && cursor.position.epoch != epoch)) state_->current = nullptr;
}

int64_t Loader::next_epoch() const {
  const std::lock_guard lock(state_->mutex);
  return state_->next.epoch;
}

int64_t Loader::size() const {
  const Planner& planner = state_->planner;
  if (planner.options().sampler) fail<TypeError>("a loader over explicit row lists has no length");
  Position position;
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->current && state_->current->running) return state_->current->size;
    position = planner.continued(state_->next);
  }
  return epoch_size(position, *planner.schedule(position), planner.ranks().rank);
}

std::vector<std::vector<int64_t>> Loader::preview(int64_t batches) const {
  const Planner& planner = state_->planner;
  if (planner.options().sampler) return {};
  std::unique_lock lock(state_->mutex);
  const Position position = planner.continued(state_->next);
  lock.unlock();
  const BatchSource source = planner.batches(position);
  std::vector<std::vector<int64_t>> rows;
  for (std::vector<PlannedBatch> some; std::ssize(rows) < batches && !(some = source()).empty();) {
    for (PlannedBatch& batch : some) {
      if (std::ssize(rows) < batches) rows.push_back(std::move(batch.rows));
    }
  }
  return rows;
}

std::string Loader::save_state() const {
  Position position;
  {
    const std::lock_guard lock(state_->mutex);
    position = state_->current ? state_->current->position : state_->next;
  }
  if (!position.phases.empty() && position.phases.back().steps == 0) position.phases.pop_back();
  return write_state({position, state_->planner.fingerprint(position)});
}

void Loader::load_state(std::string_view state) {
  const SavedState saved = read_state(state);
  require_same(saved.fingerprint, state_->planner.fingerprint(saved.position));
  const std::lock_guard lock(state_->mutex);
  state_->next = saved.position;
  state_->current = nullptr;
}

std::string Loader::explain() const { return state_->planner.explain(); }

Stats Loader::stats() const {
  const std::lock_guard lock(state_->mutex);
  Stats stats = state_->stats;
  stats.bytes_read = state_->meter->read;
  stats.bytes_decoded = state_->meter->decoded;
  stats.bytes_used = state_->meter->used;
  return stats;
}

}  // namespace batchmill
