// A caller offers each free worker one part, does its own, and then takes back the offers that are still
// open. So it waits only for parts that have been started, and there is no lock to be held by a thread that
// is not running.
#include "core/sleeping_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>
#include <vector>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

using Clock = std::chrono::steady_clock;

/// Spins while another thread gets ready.
class Watcher {
 public:
  /// False after longer than lies between two layers of a run, when it is time to sleep.
  template <class Ready>
  bool watch(const Ready& ready) {
    constexpr std::chrono::microseconds patience(200);
    for (Clock::time_point now = Clock::now(), bedtime = now + patience;; now = Clock::now()) {
      if (now >= next_yield_) {
        std::this_thread::yield();
        next_yield_ = now + turn;
      }
      if (ready()) return true;
      if (now >= bedtime) return false;
    }
  }

 private:
  /// A worker that gives way between parts is seldom preempted within one, where the caller would have to
  /// wait for it. Doing so after every part would slow quiet cores.
  static constexpr std::chrono::microseconds turn{50};

  Clock::time_point next_yield_ = Clock::now() + turn;
};

/// Lives on its caller's stack.
struct Job {
  ThreadPool::Task task;
  int parts;
  /// Where there are more parts than threads, the rest go to whoever is free first.
  std::atomic<int> next_spare;

  void run_spare_parts() {
    while (next_spare < parts) {
      if (const int part = next_spare++; part < parts) task(part);
    }
  }
};

class alignas(cache_line) Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { set_and_wake(stopping); }

  void start() {
    thread_ = start_thread([](void* self) { static_cast<Worker*>(self)->serve(); }, this);
  }

  /// False if it is serving another job.
  bool offer(Job& job, int part) {
    if (Job* held = nullptr; !job_.compare_exchange_strong(held, &job)) {
      // In the child of a fork, a new job may lie where one lay that was then running. Nobody will end that
      // one, so it must not be taken for this.
      static Job orphan{};
      if (held == &job) job_ = &orphan;
      return false;
    }
    part_ = part;
    set_and_wake(offered);
    return true;
  }

  /// Does the worker's part of the job on the calling thread, unless the worker has started it.
  void take_back(Job& job) {
    if (int expected = offered; job_ != &job || !state_.compare_exchange_strong(expected, idle)) return;
    const int part = part_;
    job_ = nullptr;
    job.task(part);
  }

  /// Waits for its part of the job. A worker that is slow may have lost its core, and sleeping frees this
  /// one.
  void join(const Job& job) {
    if (job_ != &job) return;
    if (state_ != idle && !Watcher().watch([&] { return state_ == idle; })) {
      if (int expected = running; state_.compare_exchange_strong(expected, awaited))
        wait_while(state_, awaited);
    }
    job_ = nullptr;
  }

 private:
  enum State : int { idle, offered, running, awaited, stopping };  // NOLINT(performance-enum-size): a futex

  /// This and `serve` each write one word and then read the other's, so at least one sees the other's write.
  /// The writes are exchanges, as QEMU on x86 lets an Arm load pass a plain store, and a wake-up is lost.
  void set_and_wake(State state) {
    state_.exchange(state);
    if (asleep_ != 0 && asleep_.exchange(0) != 0) wake_one(asleep_);
  }

  void serve() {
    Watcher watcher;
    while (state_ != stopping) {
      if (!watcher.watch([&] { return state_ != idle; })) {
        // Once woken it watches again, even if the offer has been taken back: the next layer is about to
        // come.
        asleep_.exchange(1);
        if (state_ == idle) wait_while(asleep_, 1);
        asleep_ = 0;
      }
      if (int expected = offered; !state_.compare_exchange_strong(expected, running)) continue;
      Job& job = *job_;
      job.task(part_);
      job.run_spare_parts();
      if (state_.exchange(idle) == awaited) wake_one(state_);
    }
  }

  std::atomic<Job*> job_ = nullptr;  ///< only its caller may make an offer
  int part_ = 0;
  std::atomic<int> state_ = idle;
  std::atomic<int> asleep_ = 0;
  std::shared_ptr<void> thread_;  ///< last, so that it has ended before the others are destroyed
};

class SleepingPool final : public ThreadPool {
 public:
  explicit SleepingPool(int threads) : workers_(static_cast<std::size_t>(threads - 1)) {
    for (Worker& worker : workers_) {
      try {
        worker.start();
      } catch (const std::system_error& error) {
        fail(ErrorCode::out_of_memory, "cannot start thread ", &worker - workers_.data() + 2, " of ", threads,
             ": ", error.what());
      }
    }
  }

  [[nodiscard]] int threads() const noexcept override { return static_cast<int>(workers_.size()) + 1; }

  void run(int parts, Task task) noexcept override {
    if (parts <= 0) return;
    const int at_once = std::min(parts, threads());
    Job job{task, parts, at_once};
    int part = 1;
    auto end = workers_.begin();
    while (end != workers_.end() && part < at_once) {
      if ((end++)->offer(job, part)) ++part;
    }

    task(0);
    while (part < at_once) task(part++);
    job.run_spare_parts();
    std::for_each(workers_.begin(), end, [&](Worker& worker) { worker.take_back(job); });
    std::for_each(workers_.begin(), end, [&](Worker& worker) { worker.join(job); });
  }

 private:
  std::vector<Worker> workers_;
};

}  // namespace

std::shared_ptr<ThreadPool> make_sleeping_pool(int threads) {
  return std::make_shared<SleepingPool>(threads);
}

}  // namespace tilefold
