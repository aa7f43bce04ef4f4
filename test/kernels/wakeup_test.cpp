// Here and not in test/threads, because this suite runs under QEMU, where an Arm load can pass a store.
#if defined(__aarch64__) && defined(__linux__)
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <gtest/gtest.h>

#include "core/sleeping_pool.hpp"

namespace tilefold::test {
namespace {

/// Returns once both parts have begun, so that the worker must do one.
void meet(void* arrived, int /*part*/) {
  auto& count = *static_cast<std::atomic<int>*>(arrived);
  ++count;
  while (count < 2) std::this_thread::yield();
}

TEST(WakeUp, APoolEndsJustAsItsWorkerFallsAsleep) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds shortly_before_sleep(198);
  alarm(300);  // a lost wake-up is a hang
  for (int round = 0; round < 2000; ++round) {
    const auto pool = make_sleeping_pool(2);
    std::atomic<int> arrived = 0;
    pool->run(2, {meet, &arrived});
    const auto end = Clock::now() + shortly_before_sleep + std::chrono::nanoseconds(2 * round);
    EXPECT_EQ(arrived, 2);
    while (Clock::now() < end) continue;
  }
  alarm(0);
}

}  // namespace
}  // namespace tilefold::test
#endif
