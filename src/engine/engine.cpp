#include "engine/engine.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "core/host.h"
#include "core/interruption.h"
#include "engine/workers.h"

namespace batchmill {

Engine::Engine(std::shared_ptr<const EngineSetup> setup, BatchSource source, Maps maps)
    : setup_(std::move(setup)),
      source_(std::move(source)),
      maps_(std::move(maps)),
      process_(getpid()) {}

Engine::~Engine() { restart_after_fork(); }

// A child has the workers' memory but not their threads, and finds their locks in any state. It
// cannot even destroy them, so it leaves them and starts again from the first batch not taken.
void Engine::restart_after_fork() {
  if (const pid_t now = getpid(); std::exchange(process_, now) == now) return;
  [[maybe_unused]] const Workers* const left = workers_.release();
}

bool Engine::refill() {
  if (!source_) return false;
  const size_t before = requests_.size();
  const InterruptionWatch watch;
  try {
    if (unweighed_.empty()) std::ranges::move(source_(), std::back_inserter(unweighed_));
    for (; !unweighed_.empty(); unweighed_.pop_front()) {
      // A copy, since weighing reads lengths and may be interrupted.
      auto request = std::make_shared<const Request>(weigh(unweighed_.front(), numbered_, *setup_));
      // Planned batches were checked beforehand, but a user's row lists can be of any size.
      const Budget& budget = setup_->budget;
      const int64_t needed = request->input_bytes + request->output_bytes + budget.decode_bytes;
      if (needed > budget.memory) {
        refuse_memory(budget.memory, std::ssize(request->planned.rows), needed);
      }
      requests_.push_back(std::move(request));
      ++numbered_;
    }
  } catch (...) {
    if (watch.saw_one()) throw;
    source_error_ = std::current_exception();
  }
  if (source_error_ || requests_.size() == before) source_ = nullptr;
  return requests_.size() > before;
}

// The requests to submit next, for which the source is asked as far as needed.
Requests Engine::next_window() {
  Requests window;
  for (int64_t bytes = 0; submitted_ + window.size() < requests_.size() || refill();) {
    check_interrupt();
    const auto& request = requests_[submitted_ + window.size()];
    bytes += request->input_bytes;
    if (bytes > setup_->window_bytes && !window.empty()) break;
    window.push_back(request);
    if (request->planned.ends_window && !setup_->budget.reads_single_rows) break;
  }
  return window;
}

void Engine::feed() {
  while (!submitted_end_ && workers_->wants_more()) {
    Requests window = next_window();
    submitted_ += window.size();
    submitted_end_ = window.empty();
    workers_->submit(std::move(window));
  }
}

std::optional<Engine::Delivery> Engine::next() {
  restart_after_fork();
  if (!workers_) {
    workers_ = std::make_unique<Workers>(setup_, maps_, numbered_ - std::ssize(requests_));
    submitted_ = 0;
    submitted_end_ = false;
  }
  for (;;) {
    check_interrupt();
    feed();
    if (requests_.empty() && !source_) break;
    if (submitted_ == 0) continue;
    if (auto taken = workers_->take(*requests_.front())) {
      Delivery delivery{std::move(taken->batch), std::move(requests_.front()), taken->error};
      requests_.pop_front();
      --submitted_;
      return delivery;
    }
  }
  if (source_error_) std::rethrow_exception(source_error_);
  return std::nullopt;
}

void Engine::put_back(std::shared_ptr<const Request> request) {
  restart_after_fork();
  workers_.reset();
  requests_.push_front(std::move(request));
}

}  // namespace batchmill
