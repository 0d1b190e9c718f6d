#include "batchmill/loader.h"

#include "engine/loader_state.h"

namespace batchmill {

namespace {

void require_suited(const Planner& planner, std::string_view state) {
  const SavedState saved = read_state(state);
  Fingerprint own = planner.fingerprint(saved.position);
  if (saved.format == 1) own = in_format_1(own, planner.dataset(), planner.options());
  require_same(saved.fingerprint, own);
}

}  // namespace

void Bookmark::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch == INT64_MAX)
    fail<ValueError>("expected an epoch of 0 or more, found {}", epoch);
  const std::lock_guard lock(mutex);
  if (next.epoch != epoch) {
    next = {epoch};
    loaded.reset();
  }
  if (!current) return;
  // A caller who counts batches never asks past the last one, so its epoch seems to run on.
  const bool spent = current->position.steps() >= current->size.value_or(INT64_MAX);
  if (!current->running || (spent && current->position.epoch != epoch)) current = nullptr;
}

void Bookmark::load(std::string_view state) {
  const std::lock_guard lock(mutex);
  next = read_state(state).position;
  loaded = state;
  current = nullptr;
}

std::pair<int64_t, std::optional<std::string>> Bookmark::start() const {
  const std::lock_guard lock(mutex);
  return {next.epoch, loaded};
}

std::shared_ptr<Cursor> Bookmark::running() const {
  const std::lock_guard lock(mutex);
  return current && current->running ? current : nullptr;
}

Loader::Loader(Dataset dataset, LoaderOptions options)
    : Loader(std::move(dataset), std::move(options), std::make_shared<Bookmark>()) {}

Loader::Loader(Dataset dataset, LoaderOptions options, const std::shared_ptr<Bookmark>& bookmark)
    : state_(new State{
          take_maps(options.transforms), {std::move(dataset), std::move(options)}, bookmark}) {
  if (const auto state = bookmark->start().second) require_suited(state_->planner, *state);
}

void Loader::check(const Dataset& dataset, const LoaderOptions& options) {
  LoaderOptions planned = options;
  take_maps(planned.transforms);
  check_options(dataset, planned);
  make_collator(dataset, planned, false);
}

void Loader::set_epoch(int64_t epoch) { state_->bookmark->set_epoch(epoch); }

int64_t Loader::next_epoch() const { return state_->bookmark->start().first; }

int64_t Loader::size() const {
  const auto cursor = state_->bookmark->running();
  const auto size = cursor ? cursor->size : state_->planner.steps(state_->next());
  if (!size) fail<TypeError>("a loader over explicit row lists has no length");
  return *size;
}

std::vector<std::vector<int64_t>> Loader::preview(int64_t batches) const {
  if (state_->planner.options().sampler) return {};
  const BatchSource source = state_->planner.batches(state_->next());
  std::vector<std::vector<int64_t>> rows;
  for (std::vector<PlannedBatch> some; std::ssize(rows) < batches && !(some = source()).empty();) {
    for (PlannedBatch& batch : some) {
      batch.rows.resize(batch.served());
      if (std::ssize(rows) < batches) rows.push_back(std::move(batch.rows));
    }
  }
  return rows;
}

std::string Loader::save_state() const {
  const Bookmark& bookmark = *state_->bookmark;
  std::unique_lock lock(bookmark.mutex);
  Position position = bookmark.current ? bookmark.current->position : bookmark.next;
  lock.unlock();
  if (!position.phases.empty() && position.phases.back().steps == 0) position.phases.pop_back();
  return write_state({position, state_->planner.fingerprint(position)});
}

void Loader::load_state(std::string_view state) {
  require_suited(state_->planner, state);
  state_->bookmark->load(state);
}

std::string Loader::explain() const { return state_->planner.explain(); }

Stats Loader::stats() const {
  const std::lock_guard lock(state_->bookmark->mutex);
  Stats stats = state_->stats;
  stats.bytes_read = state_->meter->read;
  stats.bytes_decoded = state_->meter->decoded;
  stats.bytes_used = state_->meter->used;
  return stats;
}

}  // namespace batchmill
