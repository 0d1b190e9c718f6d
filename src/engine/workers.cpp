#include "engine/workers.h"

#include <algorithm>
#include <chrono>

#include "core/host.h"

namespace batchmill {
namespace {

// Runs `work` with the lock released, and returns what it threw.
template <class Work>
std::exception_ptr unlocked(std::unique_lock<std::mutex>& guard, const Work& work) {
  std::exception_ptr error;
  guard.unlock();
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  guard.lock();
  return error;
}

bool is_damage(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const FormatError&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

Workers::Workers(std::shared_ptr<const EngineSetup> setup)
    : setup_(std::move(setup)), pool_(std::make_shared<BufferPool>(setup_->budget.output)) {
  for (int i = 0; i < setup_->budget.windows; ++i)
    free_arenas_.push_back(std::make_unique<Arena>());
  for (int i = 0; i < setup_->reading.readers; ++i) {
    free_scratch_.push_back(std::make_unique<Scratch>());
  }
  if (setup_->carry_bytes > 0) carry_.emplace();
  try {
    for (int i = 0; i < setup_->reading.threads; ++i) threads_.emplace_back(&Workers::work, this);
  } catch (...) {
    stop();
    throw;
  }
}

Workers::~Workers() { stop(); }

void Workers::stop() {
  {
    const Guard guard(mutex_);
    stopping_ = true;
  }
  work_changed_.notify_all();
  wait_for_others([this] {
    for (std::thread& thread : threads_) thread.join();
  });
}

bool Workers::wants_window() {
  const Guard guard(mutex_);
  return std::ssize(entries_) <= setup_->budget.windows;
}

void Workers::submit(Tickets tickets, Tickets next) {
  const Guard guard(mutex_);
  entries_.push_back({std::move(tickets), std::move(next)});
  work_changed_.notify_one();
}

std::optional<Batch> Workers::take(const Ticket& ticket) {
  Guard guard(mutex_);
  const auto has_come = [&] { return results_.contains(ticket.number); };
  if (!result_came_.wait_for(guard, std::chrono::milliseconds(50), has_come)) return std::nullopt;
  if (const std::exception_ptr error = results_[ticket.number].error) std::rethrow_exception(error);
  std::optional<Batch> batch = std::move(results_.extract(ticket.number).mapped().batch);
  --ahead_;
  // The batch that is handed out still counts here: its successor will need such buffers.
  const int64_t idle_room = setup_->budget.output - ahead_bytes_ + ticket.output_bytes;
  ahead_bytes_ -= ticket.output_bytes;
  guard.unlock();
  pool_->trim(idle_room + ticket.output_bytes / 4);
  work_changed_.notify_one();
  return batch;
}

void Workers::work() {
  interrupt_this_thread_on(stopping_);
  Guard guard(mutex_);
  while (!stopping_) {
    if (!try_gather(guard) && !try_plan(guard) && !try_read(guard)) work_changed_.wait(guard);
  }
}

bool Workers::try_gather(Guard& guard) {
  const auto entry = std::ranges::find_if(entries_, [](const Entry& one) {
    return one.phase != Entry::Phase::Ready || one.started < one.tickets.size();
  });
  if (entry == entries_.end() || entry->phase != Entry::Phase::Ready) return false;
  const size_t index = entry->started;
  const Ticket& ticket = *entry->tickets[index];
  // More batches ahead than this would only push each other out of the cache.
  const bool enough =
      ahead_ >= 2 * setup_->reading.threads + 2 && (ahead_bytes_ > kMiB || ahead_ >= 64);
  if (ahead_ > 0 && (enough || ahead_bytes_ + ticket.output_bytes > setup_->budget.output)) {
    return false;
  }
  ++entry->started;
  ++ahead_;
  ahead_bytes_ += ticket.output_bytes;
  Result result{std::nullopt, entry->error};
  if (!result.error) {
    result.error =
        unlocked(guard, [&] { result.batch = entry->window->collate(index, ticket, *pool_); });
  }
  results_[ticket.number] = std::move(result);
  result_came_.notify_one();
  if (++entry->ended == entry->tickets.size()) retire(entry);
  return true;
}

bool Workers::try_plan(Guard& guard) {
  const auto entry = std::ranges::find(entries_, Entry::Phase::Waiting, &Entry::phase);
  if (entry == entries_.end() || free_arenas_.empty()) return false;
  if (carry_ && entry != entries_.begin() && std::prev(entry)->phase != Entry::Phase::Ready) {
    return false;
  }
  entry->phase = Entry::Phase::Planning;
  entry->arena = std::move(free_arenas_.back());
  free_arenas_.pop_back();
  entry->error = unlocked(guard, [&] {
    entry->window = std::make_unique<Window>(entry->tickets, entry->next, *setup_, *entry->arena,
                                             *pool_, carry_ ? &*carry_ : nullptr);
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
  std::unique_ptr<Scratch> scratch = std::move(free_scratch_.back());
  free_scratch_.pop_back();
  const std::vector<Task>& tasks = entry->window->stages()[entry->stage];
  const Task& task = tasks[entry->started++];
  const std::exception_ptr error = unlocked(guard, [&] { task(*scratch); });
  setup_->meter->add(std::exchange(scratch->traffic, {}));
  if (free_scratch_.empty()) work_changed_.notify_one();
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
  if (entry->error && carry_) carry_->clear();
  if (entry->error && entry->tickets.size() > 1 && is_damage(entry->error))
    return narrow_down(entry);
  if (entry->error || entry->stage == entry->window->stages().size()) {
    entry->phase = Entry::Phase::Ready;
    if (entry->window) entry->window->end_reading();
  }
  work_changed_.notify_all();
}

// Reads a damaged window again in halves, so that the batches before the damage still come.
void Workers::narrow_down(Entries::iterator entry) {
  const auto middle = entry->tickets.begin() + std::ssize(entry->tickets) / 2;
  entries_.insert(entry, {Tickets(entry->tickets.begin(), middle)});
  entries_.insert(entry, {Tickets(middle, entry->tickets.end())});
  retire(entry);
}

void Workers::retire(Entries::iterator entry) {
  entry->window.reset();
  free_arenas_.push_back(std::move(entry->arena));
  entries_.erase(entry);
  work_changed_.notify_all();
}

}  // namespace batchmill
