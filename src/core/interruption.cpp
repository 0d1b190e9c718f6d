#include "core/interruption.h"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "core/host.h"

namespace batchmill {
namespace {

thread_local int64_t interruptions = 0;

// The threads that are inside the host's check.
std::atomic<int> checking = 0;

constexpr auto kNap = std::chrono::microseconds(500);
// A check that lasts this many naps is running a handler.
constexpr int kPatience = 200;

}  // namespace

void note_interruption() { ++interruptions; }

InterruptionWatch::InterruptionWatch() : before_(interruptions) {}

bool InterruptionWatch::saw_one() const { return interruptions != before_; }

void run_interrupt_check(void (*check)()) {
  ++checking;
  try {
    check();
  } catch (...) {
    --checking;
    note_interruption();
    throw;
  }
  --checking;
}

bool Turn::take(const std::atomic<bool>& ready) {
  const pid_t own = getpid();
  for (int stalled = 0; !ready; stalled = checking > 0 ? stalled + 1 : 0) {
    // A parent's turn is void in its child. And the thread whose turn it is may be in a signal
    // handler, which waits for this one or is this one.
    if (process_.exchange(own) != own || stalled == kPatience) return true;
    check_interrupt();
    wait_for_others([] { std::this_thread::sleep_for(kNap); });
  }
  return false;
}

}  // namespace batchmill
