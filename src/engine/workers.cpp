#include "engine/workers.h"

#include <algorithm>
#include <chrono>

namespace batchmill {

Workers::Workers(std::shared_ptr<const EngineSetup> setup)
    : setup_(std::move(setup)),
      pool_(std::make_shared<BufferPool>(setup_->budget.output)),
      free_arenas_(setup_->budget.windows),
      free_scratch_(setup_->reading.readers),
      executor_(setup_->reading.threads, [this](Guard& guard) {
        return try_gather(guard) || try_plan(guard) || try_read(guard);
      }) {}

bool Workers::wants_window() {
  const Guard guard = executor_.lock();
  return std::ssize(entries_) <= setup_->budget.windows;
}

void Workers::submit(Requests requests, Requests next) {
  const Guard guard = executor_.lock();
  entries_.push_back({std::move(requests), std::move(next)});
  executor_.wake_one();
}

std::optional<Batch> Workers::take(const Request& request) {
  Guard guard = executor_.lock();
  const auto has_come = [&] { return results_.contains(request.number); };
  if (!result_came_.wait_for(guard, std::chrono::milliseconds(50), has_come)) return std::nullopt;
  if (const std::exception_ptr error = results_[request.number].error)
    std::rethrow_exception(error);
  std::optional<Batch> batch = std::move(results_.extract(request.number).mapped().batch);
  --ahead_;
  // The batch that is handed out still counts here: its successor will need such buffers.
  const int64_t idle_room = setup_->budget.output - ahead_bytes_ + request.output_bytes;
  ahead_bytes_ -= request.output_bytes;
  guard.unlock();
  pool_->trim(idle_room + request.output_bytes / 4);
  executor_.wake_one();
  return batch;
}

bool Workers::try_gather(Guard& guard) {
  const auto entry = std::ranges::find_if(entries_, [](const Entry& one) {
    return one.phase != Entry::Phase::Ready || one.started < one.requests.size();
  });
  if (entry == entries_.end() || entry->phase != Entry::Phase::Ready) return false;
  const size_t index = entry->started;
  const Request& request = *entry->requests[index];
  // More batches ahead than this would only push each other out of the cache.
  const bool enough =
      ahead_ >= 2 * setup_->reading.threads + 2 && (ahead_bytes_ > kMiB || ahead_ >= 64);
  if (ahead_ > 0 && (enough || ahead_bytes_ + request.output_bytes > setup_->budget.output)) {
    return false;
  }
  ++entry->started;
  ++ahead_;
  ahead_bytes_ += request.output_bytes;
  Result result{std::nullopt, entry->error};
  if (!result.error) {
    result.error = Executor::unlocked(
        guard, [&] { result.batch = entry->window->collate(index, request, *pool_, executor_); });
  }
  results_[request.number] = std::move(result);
  result_came_.notify_one();
  if (++entry->ended == entry->requests.size()) retire(entry);
  return true;
}

bool Workers::try_plan(Guard& guard) {
  const auto entry = std::ranges::find(entries_, Entry::Phase::Waiting, &Entry::phase);
  if (entry == entries_.end() || free_arenas_.empty()) return false;
  const bool in_turn = entry == entries_.begin() || std::prev(entry)->phase == Entry::Phase::Ready;
  if (setup_->read_ahead_bytes > 0 && !in_turn) return false;
  entry->phase = Entry::Phase::Planning;
  entry->arena = std::move(free_arenas_.back());
  free_arenas_.pop_back();
  entry->error = Executor::unlocked(guard, [&] {
    entry->window = std::make_unique<Window>(entry->requests, entry->next, *setup_, entry->arena,
                                             *pool_, read_ahead_);
  });
  entry->phase = Entry::Phase::Reading;
  advance(entry);
  return true;
}

bool Workers::try_read(Guard& guard) {
  const auto entry = std::ranges::find_if(entries_, [](const Entry& one) {
    return one.phase == Entry::Phase::Reading && !one.error &&
           one.started < one.window->stages()[one.stage].size();
  });
  if (entry == entries_.end() || free_scratch_.empty()) return false;
  Scratch scratch = std::move(free_scratch_.back());
  free_scratch_.pop_back();
  const std::vector<Task>& tasks = entry->window->stages()[entry->stage];
  const Task& task = tasks[entry->started++];
  const std::exception_ptr error = Executor::unlocked(guard, [&] { task(scratch); });
  setup_->meter->add(std::exchange(scratch.traffic, {}));
  if (free_scratch_.empty()) executor_.wake_one();
  free_scratch_.push_back(std::move(scratch));
  if (!entry->error) entry->error = error;
  if (++entry->ended == (entry->error ? entry->started : tasks.size())) {
    ++entry->stage;
    advance(entry);
  }
  return true;
}

// Moves on a window that has no task running.
void Workers::advance(Entries::iterator entry) {
  entry->started = entry->ended = 0;
  if (entry->error) read_ahead_.clear();
  if (entry->error && entry->requests.size() > 1 && is_a<FormatError>(entry->error))
    return narrow_down(entry);
  if (entry->error || entry->stage == entry->window->stages().size()) {
    entry->phase = Entry::Phase::Ready;
    if (entry->window) entry->window->end_reading();
  }
  executor_.wake_all();
}

// Reads a damaged window again in halves, so that the batches before the damage still come.
void Workers::narrow_down(Entries::iterator entry) {
  const auto middle = entry->requests.begin() + std::ssize(entry->requests) / 2;
  entries_.insert(entry, {Requests(entry->requests.begin(), middle)});
  entries_.insert(entry, {Requests(middle, entry->requests.end())});
  retire(entry);
}

void Workers::retire(Entries::iterator entry) {
  entry->window.reset();
  free_arenas_.push_back(std::move(entry->arena));
  entries_.erase(entry);
  executor_.wake_all();
}

}  // namespace batchmill
