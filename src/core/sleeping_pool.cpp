#include "core/sleeping_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/error.hpp"

namespace tilefold {
namespace {

class SleepingPool final : public ThreadPool {
 public:
  ~SleepingPool() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    posted_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  /// Apart from the constructor, so that the destructor ends the earlier workers if one fails to start.
  void add_worker() {
    workers_.emplace_back([this] { serve(); });
  }

  [[nodiscard]] int threads() const noexcept override { return static_cast<int>(workers_.size()) + 1; }

  void run(int parts, Task task) noexcept override {
    if (parts <= 0) return;
    Job job{task, parts, parts};
    std::unique_lock lock = acquire();
    job.older = newest_;
    newest_ = &job;
    for (int helper = 1; helper < parts && helper < threads(); ++helper) posted_.notify_one();
    // The caller takes what no worker has, so a busy pool delays nobody.
    while (job.started < parts) run_part(job, lock);
    await(finished_, lock, [&] { return job.unfinished == 0; });
  }

 private:
  /// Lives on its caller's stack, and is listed while it has parts to start.
  struct Job {
    Task task;
    int parts;
    std::atomic<int> unfinished;
    int started = 0;
    Job* older = nullptr;
  };

  /// The mutex is held for nanoseconds, and sleeping on it would cost microseconds.
  std::unique_lock<std::mutex> acquire() {
    constexpr int attempts = 200;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    }
    return std::unique_lock(mutex_);
  }

  /// Watches for about as long as lies between two layers of a run, and then sleeps.
  template <class Ready>
  void await(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, const Ready& ready) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds patience(200);
    if (ready()) return;
    const Clock::time_point bedtime = Clock::now() + patience;
    while (!ready() && Clock::now() < bedtime) {
      lock.unlock();
      while (!ready() && Clock::now() < bedtime) std::this_thread::yield();
      lock = acquire();
    }
    signal.wait(lock, ready);
  }

  void unlist(const Job& job) {
    if (newest_ == &job) {
      newest_ = job.older;
      return;
    }
    Job* newer = newest_;
    while (newer->older != &job) newer = newer->older;
    newer->older = job.older;
  }

  void run_part(Job& job, std::unique_lock<std::mutex>& lock) {
    const int part = job.started++;
    if (job.started == job.parts) unlist(job);
    lock.unlock();
    job.task(part);
    lock = acquire();
    if (--job.unfinished == 0) finished_.notify_all();
  }

  void serve() {
    std::unique_lock lock = acquire();
    while (true) {
      await(posted_, lock, [&] { return newest_ != nullptr || stopping_; });
      if (stopping_) return;
      run_part(*newest_, lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  // Written under the mutex, and atomic so that they can be watched without it.
  std::atomic<Job*> newest_ = nullptr;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace

std::shared_ptr<ThreadPool> make_sleeping_pool(int threads) {
  auto pool = std::make_shared<SleepingPool>();
  try {
    while (pool->threads() < threads) pool->add_worker();
  } catch (const std::system_error& error) {
    fail("cannot start thread ", pool->threads() + 1, " of ", threads, ": ", error.what());
  }
  return pool;
}

}  // namespace tilefold
