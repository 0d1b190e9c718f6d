#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base.h"

namespace batchmill {

/// The indices from `begin` up to `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Gives a thread its next range of a loop, or an empty one at the end.
using Ranges = std::function<Range()>;

template <class Visitor>
void for_each_in(const Ranges& ranges, const Visitor& visit) {
  for (Range range = ranges(); range.begin < range.end; range = ranges()) {
    for (int64_t i = range.begin; i < range.end; ++i) visit(i);
  }
}

/// Whether `error` holds an `E`.
template <class E>
bool is_a(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const E&) {
    return true;
  } catch (...) {
    return false;
  }
}

/// Starts and runs the worker threads. Each epoch, scan or read has its own, so they share no lock.
class Executor {
 public:
  using Guard = std::unique_lock<std::mutex>;
  /// One thread's part in a loop. It sets up what it needs once, and then asks for ranges.
  using Work = std::function<void(const Ranges&)>;

  /// For one caller, who is the first of `threads`. The others start when a loop needs them.
  explicit Executor(int threads) : most_threads_(threads) {}

  /// For work in the background. Each thread calls `run_task` with the lock held. When that returns
  /// false, it helps with another's loop or sleeps until it is woken.
  Executor(int threads, std::function<bool(Guard&)> run_task);

  /// Abandons what is running, at its next `check_interrupt`.
  virtual ~Executor();

  /// Runs a loop over `count` indices, `grain` at a time, on this thread and any that are idle. Of
  /// several errors it throws that of the lowest range, so that timing plays no part.
  virtual void share(int64_t count, int64_t grain, const Work& work);

  /// The lock guards whatever `run_task` looks at, too.
  Guard lock() { return Guard(mutex_); }
  void wake_one() { work_came_.notify_one(); }
  void wake_all() { work_came_.notify_all(); }

  /// Runs `task` with the lock released, and returns what it threw.
  static std::exception_ptr unlocked(Guard& guard, const std::function<void()>& task);

 private:
  struct Loop;

  void start(int64_t threads);
  void serve();
  std::exception_ptr take_part(Loop& loop, Guard& guard);

  const int most_threads_;
  std::function<bool(Guard&)> run_task_;
  std::mutex mutex_;
  std::condition_variable work_came_;
  std::condition_variable part_ended_;
  std::atomic<bool> stopping_ = false;
  std::vector<Loop*> loops_;
  std::vector<std::thread> threads_;
};

/// Calls `work` for each index below `count`, on this thread and up to `threads - 1` others.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& work);

}  // namespace batchmill
