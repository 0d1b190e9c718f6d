#include "core/executor.h"

#include <gmock/gmock.h>

#include <chrono>
#include <latch>
#include <stdexcept>

#include "core/host.h"

namespace batchmill {
namespace {

void nap(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

TEST(Executor, EachIndexIsVisitedOnce) {
  for (const int threads : {1, 2, 5}) {
    Executor executor(threads);
    for (const int64_t count : {0, 1, 7, 8, 1000}) {
      std::vector<int> visits(count);
      executor.share(count, 7, [&](const Ranges& ranges) {
        for_each_in(ranges, [&](int64_t i) { ++visits.at(i); });
      });
      EXPECT_THAT(visits, testing::Each(1));
    }
  }
}

TEST(Executor, ALoopEndsOnlyWhenItsHelpersHave) {
  const auto caller = std::this_thread::get_id();
  std::latch both(2);
  std::atomic<int> ended = 0;
  Executor executor(2);
  executor.share(2, 1, [&](const Ranges& ranges) {
    for_each_in(ranges, [&](int64_t) {
      both.arrive_and_wait();
      if (std::this_thread::get_id() != caller) nap(20);
      ++ended;
    });
  });
  EXPECT_EQ(ended, 2);
}

TEST(Executor, TheErrorOfTheLowestIndexWinsWheneverItComes) {
  for (const int64_t late : {0, 1}) {
    std::latch both(2);
    const auto work = [&](int64_t i) {
      both.arrive_and_wait();
      if (i == late) nap(20);
      fail<ValueError>("{}", i);
    };
    EXPECT_THAT([&] { parallel_for(2, 2, work); },
                testing::ThrowsMessage<ValueError>(testing::StrEq("0")));
  }
}

TEST(Executor, AnInterruptedCallerStopsItsHelpers) {
  const auto caller = std::this_thread::get_id();
  std::latch all(3);
  std::atomic<int> never_stopped = 0;
  const auto work = [&](int64_t) {
    all.arrive_and_wait();
    if (std::this_thread::get_id() == caller) throw std::logic_error("Ctrl-C");
    for (int tries = 0; tries < 5000; ++tries, nap(1)) check_interrupt();
    ++never_stopped;
  };
  EXPECT_THROW(parallel_for(3, 3, work), std::logic_error);
  EXPECT_EQ(never_stopped, 0);
}

}  // namespace
}  // namespace batchmill
