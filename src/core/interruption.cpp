#include "core/interruption.h"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "batchmill/hooks.h"
#include "core/host.h"

namespace batchmill {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;

thread_local const std::atomic<bool>* stop_flag = nullptr;

thread_local int64_t interruptions = 0;

// The threads that are inside the host's check.
std::atomic<int> checking = 0;

constexpr auto kNap = std::chrono::microseconds(500);
// A check that lasts this many naps is running a handler.
constexpr int kPatience = 200;

// The host's check may run a signal handler.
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

}  // namespace

void note_interruption() { ++interruptions; }

InterruptionWatch::InterruptionWatch() : before_(interruptions) {}

bool InterruptionWatch::saw_one() const { return interruptions != before_; }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void interrupt_this_thread_on(const std::atomic<bool>& stop) { stop_flag = &stop; }

void check_interrupt() {
  if (stop_flag) {
    if (*stop_flag) fail<Error>("the read was abandoned");
    return;
  }
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  const auto check = interrupt_check.load();
  if (!check || holds_mutex() || Clock::now() < due) return;
  due = Clock::now() + std::chrono::milliseconds(50);
  run_interrupt_check(check);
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
