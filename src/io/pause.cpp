#include "io/pause.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/host.h"

namespace batchmill {

void pause_for(int64_t milliseconds) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(milliseconds);
  while (Clock::now() < end) {
    check_interrupt();
    std::this_thread::sleep_until(std::min(end, Clock::now() + std::chrono::milliseconds(20)));
  }
}

}  // namespace batchmill
