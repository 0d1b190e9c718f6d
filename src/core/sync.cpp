#include "core/sync.h"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace batchmill {
namespace {

// The number of threads that hold or wait for a Mutex, or kForking. A fork waits for zero and does
// not hold newcomers back meanwhile, because a holder may be waiting for one of them.
constexpr int kForking = -1;
std::atomic<int> holders = 0;
thread_local int held = 0;
thread_local int pauses = 0;

std::atomic<void (*)(const std::function<void()>&)> wait_wrapper = nullptr;

void nap() {
  wait_for_others([] { std::this_thread::sleep_for(std::chrono::microseconds(50)); });
}

void enter() {
  if (held++ > 0 || pauses > 0) return;
  for (int seen = holders.load();; seen = holders.load()) {
    if (seen == kForking) {
      nap();
    } else if (holders.compare_exchange_weak(seen, seen + 1)) {
      return;
    }
  }
}

void leave() {
  if (--held == 0 && pauses == 0) --holders;
}

void resume_in_child() {
  if (held > 0) holders = 1;
  resume_after_fork();
}

[[maybe_unused]] const int registered =
    pthread_atfork(pause_for_fork, resume_after_fork, resume_in_child);

}  // namespace

void set_wait_wrapper(void (*wrapper)(const std::function<void()>&)) { wait_wrapper = wrapper; }

void wait_for_others(const std::function<void()>& wait) {
  const auto wrapper = wait_wrapper.load();
  wrapper ? wrapper(wait) : wait();
}

void Mutex::lock() {
  enter();
  if (!mutex_.try_lock()) wait_for_others([this] { mutex_.lock(); });
}

void Mutex::unlock() {
  mutex_.unlock();
  leave();
}

bool holds_mutex() { return held > 0; }

// A thread that holds a Mutex forks only from the host's code, such as a file object's `read`. It
// cannot wait, since the others may be waiting for that Mutex.
void pause_for_fork() {
  if (pauses++ > 0 || held > 0) return;
  for (int idle = 0; !holders.compare_exchange_strong(idle, kForking); idle = 0) nap();
}

void resume_after_fork() {
  if (--pauses == 0 && held == 0) holders = 0;
}

}  // namespace batchmill
