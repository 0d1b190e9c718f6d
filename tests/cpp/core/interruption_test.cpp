#include "core/interruption.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "batchmill/hooks.h"
#include "core/executor.h"
#include "core/host.h"
#include "dataset/offsets.h"

namespace batchmill {
namespace {

struct Stop : std::exception {};

std::function<void()> handler;

// Runs `handler` as the host would run a signal's.
class Interruption : public testing::Test {
 protected:
  void SetUp() override {
    set_interrupt_check([] {
      if (handler) handler();
    });
  }
  void TearDown() override {
    set_interrupt_check(nullptr);
    handler = nullptr;
  }

  // Work that only an interruption ends. It gives up after about ten seconds.
  static void work_long() {
    for (int i = 0; i < 10'000; ++i) {
      check_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
};

TEST_F(Interruption, EndsTheFirstReadOfOffsetsWhichIsThenTriedAgain) {
  int loads = 0;
  const Offsets offsets(1, 5, "indptr", [&] {
    if (++loads == 1) work_long();
    return std::vector<int64_t>{0, 5};
  });
  handler = [] { throw Stop{}; };
  const InterruptionWatch watch;
  EXPECT_THROW(offsets.get(), Stop);
  EXPECT_TRUE(watch.saw_one());
  EXPECT_EQ(offsets.get().back(), 5);
  EXPECT_EQ(offsets.get().back(), 5);
  EXPECT_EQ(loads, 2);
}

TEST_F(Interruption, MayAskForTheValueThatItsThreadIsMaking) {
  const SlowLazy<int> lazy;
  const int* early = nullptr;
  bool inside = false;
  handler = [&] {
    if (!std::exchange(inside, true)) early = &lazy.get([] { return 1; });
  };
  const int& late = lazy.get([&] {
    while (!early) check_interrupt();
    return 2;
  });
  EXPECT_EQ(&late, early);
  EXPECT_EQ(late, 1);
}

TEST_F(Interruption, ReachesACallerWhoOnlyWaitsForOtherThreads) {
  const auto caller = std::this_thread::get_id();
  std::atomic<bool> other_began = false;
  bool other_finished = false;
  const auto work = [&](int64_t) {
    if (std::this_thread::get_id() == caller) {
      while (!other_began) std::this_thread::yield();
      handler = [asked = 0]() mutable {
        if (++asked == 2) throw Stop{};
      };
      return;
    }
    other_began = true;
    work_long();
    other_finished = true;
  };
  EXPECT_THROW(parallel_for(2, 2, work), Stop);
  EXPECT_FALSE(other_finished);
}

TEST(SlowLazyValue, IsMadeOnceForManyThreads) {
  const SlowLazy<int> lazy;
  std::atomic<int> made = 0;
  const auto make = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return ++made;
  };
  parallel_for(8, 8, [&](int64_t) { EXPECT_EQ(lazy.get(make), 1); });
  EXPECT_EQ(made, 1);
}

}  // namespace
}  // namespace batchmill
