#include "core/read_job.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "core/host.h"

namespace batchmill {
namespace {

// Anything but an Error of ours is an interruption by the host.
bool is_ours(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error&) {
    return true;
  } catch (...) {
    return false;
  }
}

Traffic run_stage(const std::vector<Task>& tasks, int threads) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> abandoned = false;
  std::mutex mutex;
  Traffic traffic;
  // Tasks start in order, so keeping the first one's error makes it independent of timing.
  std::exception_ptr error;
  size_t failed = tasks.size();

  const auto work = [&](bool is_caller) {
    if (!is_caller) interrupt_this_thread_on(abandoned);
    Scratch scratch;
    for (size_t i = next++; i < tasks.size(); i = next++) {
      try {
        if (is_caller) check_interrupt();
        tasks[i](scratch);
      } catch (...) {
        next = tasks.size();
        const std::lock_guard lock(mutex);
        if (abandoned) break;
        abandoned = is_caller && !is_ours(std::current_exception());
        if (i < failed || abandoned) error = std::current_exception();
        failed = std::min(failed, i);
      }
    }
    const std::lock_guard lock(mutex);
    traffic += scratch.traffic;
  };
  {
    std::vector<std::jthread> helpers;
    for (int64_t i = 1; i < std::min<int64_t>(threads, std::ssize(tasks)); ++i) {
      helpers.emplace_back(work, false);
    }
    work(true);
  }
  if (error) std::rethrow_exception(error);
  return traffic;
}

}  // namespace

Stages ReadJob::seal() {
  for (const auto& collector : collectors_) collector->add_tasks(*this);
  if (!watched_.empty()) {
    add_finishing(0, [this](Scratch&) {
      for (const SourcePtr& source : watched_) source->check_unchanged();
    });
  }
  Stages stages;
  if (!reads_.empty()) stages.push_back(std::move(reads_));
  for (auto& [depth, tasks] : finishing_) stages.push_back(std::move(tasks));
  return stages;
}

Traffic ReadJob::run(int threads) {
  Traffic traffic;
  for (const auto& stage : seal()) traffic += run_stage(stage, threads);
  return traffic;
}

}  // namespace batchmill
