#include "core/executor.h"

#include <algorithm>
#include <chrono>

#include "core/host.h"
#include "core/interruption.h"
#include "core/sync.h"

namespace batchmill {

struct Executor::Loop {
  int64_t count;
  int64_t grain;
  const Work& work;
  std::atomic<int64_t> next = 0;
  int running = 0;
  std::exception_ptr error;
  int64_t failed_at = INT64_MAX;
};

// It delegates, so that the destructor ends the first threads if a later one cannot start.
Executor::Executor(int threads, std::function<bool(Guard&)> run_task) : Executor(threads) {
  run_task_ = std::move(run_task);
  start(threads);
}

Executor::~Executor() {
  if (threads_.empty()) return;
  {
    const Guard guard(mutex_);
    stopping_ = true;
  }
  wake_all();
  wait_for_others([this] {
    for (std::thread& thread : threads_) thread.join();
  });
}

void Executor::start(int64_t threads) {
  while (std::ssize(threads_) < threads) threads_.emplace_back(&Executor::serve, this);
}

void Executor::serve() {
  interrupt_this_thread_on(stopping_);
  Guard guard(mutex_);
  while (!stopping_) {
    if (run_task_ && run_task_(guard)) continue;
    const auto open =
        std::ranges::find_if(loops_, [](Loop* one) { return one->next < one->count; });
    if (open == loops_.end()) {
      work_came_.wait(guard);
    } else {
      take_part(**open, guard);
    }
  }
}

void Executor::share(int64_t count, int64_t grain, const Work& work) {
  if (count <= grain) {
    check_interrupt();
    return work([rest = Range{0, count}]() mutable { return std::exchange(rest, {}); });
  }
  start(std::min<int64_t>(most_threads_, ceil_div(count, grain)) - 1);
  Loop loop{count, grain, work};
  Guard guard(mutex_);
  loops_.push_back(&loop);
  wake_all();
  const InterruptionWatch watch;
  std::exception_ptr own = take_part(loop, guard);
  std::erase(loops_, &loop);
  // Anything but an Error of ours is the host's interruption of its own thread.
  bool interrupted = !run_task_ && own && (watch.saw_one() || !is_a<Error>(own));
  const auto ended = [&] { return loop.running == 0; };
  // The last ranges may be long ones, as the stripes of a CSC matrix are.
  while (!run_task_ && !interrupted &&
         !part_ended_.wait_for(guard, std::chrono::milliseconds(20), ended)) {
    own = unlocked(guard, check_interrupt);
    interrupted = own != nullptr;
  }
  if (interrupted) stopping_ = true;
  part_ended_.wait(guard, ended);
  if (interrupted || loop.error) std::rethrow_exception(interrupted ? own : loop.error);
}

std::exception_ptr Executor::take_part(Loop& loop, Guard& guard) {
  int64_t begin = 0;
  const Ranges ranges = [&] {
    begin = loop.next.fetch_add(loop.grain);
    check_interrupt();
    return Range{begin, std::min(loop.count, begin + loop.grain)};
  };
  ++loop.running;
  std::exception_ptr error = unlocked(guard, [&] { loop.work(ranges); });
  if (error && begin < loop.failed_at) {
    loop.next = loop.count;
    loop.error = error;
    loop.failed_at = begin;
  }
  if (--loop.running == 0) part_ended_.notify_all();
  return error;
}

std::exception_ptr Executor::unlocked(Guard& guard, const std::function<void()>& task) {
  std::exception_ptr error;
  guard.unlock();
  try {
    task();
  } catch (...) {
    error = std::current_exception();
  }
  guard.lock();
  return error;
}

void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& work) {
  Executor(threads).share(count, 1, [&](const Ranges& ranges) { for_each_in(ranges, work); });
}

}  // namespace batchmill
