#include "core/parallel.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include <tilefold/options.hpp>
#include <tilefold/thread_pool.hpp>

#include "core/cpu.hpp"
#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/sleeping_pool.hpp"

namespace tilefold {
namespace {

/// Without OpenMP, one pool serves all who bring none, and its threads end with their last user.
std::shared_ptr<ThreadPool> default_pool([[maybe_unused]] int threads) {
#ifndef _OPENMP
  if (threads > 1) {
    static std::mutex mutex;
    static std::weak_ptr<ThreadPool> shared;
    const std::lock_guard lock(mutex);
    std::shared_ptr<ThreadPool> pool = shared.lock();
    if (!pool || pool->threads() < threads) shared = pool = make_sleeping_pool(threads);
    return pool;
  }
#endif
  return nullptr;
}

}  // namespace

int resolve_threads(int requested) {
  constexpr int most = 1024;
  require(requested >= 0 && requested <= most, "threads must be from 0 to ", most, ", not ", requested);
  return requested == 0 ? host_cpu().threads : requested;
}

Threads::Threads(int threads) : count(threads), pool(default_pool(count)) {}

Threads::Threads(const Options& options)
    : count(resolve_threads(options.pool && options.threads == 0 ? std::max(options.pool->threads(), 1)
                                                                 : options.threads)),
      pool(options.pool ? options.pool : default_pool(count)) {}

Workers::Workers(Threads threads, std::size_t scratch_bytes)
    : threads_(std::move(threads)),
      scratch_bytes_((scratch_bytes + cache_line - 1) / cache_line * cache_line),
      scratch_(static_cast<std::size_t>(checked_product({count(), static_cast<Index>(scratch_bytes_)}))),
      first_scratch_(scratch_.data()) {}

int Workers::worth_using(double cycles) const {
  // A fork and join, with the cache lines that follow the work, costs a few thousand cycles.
  constexpr double least_share = 10'000;
  return static_cast<int>(std::clamp(cycles / least_share, 1.0, static_cast<double>(count())));
}

void Workers::run(int used, FunctionRef<void(int)> task) const {
  auto flushed_task = [&, keeps = denormals_are_kept()](int worker) {
    const FlushDenormals flush;
    if (keeps) keep_denormals();
    task(worker);
  };
  if (used <= 1) {
    flushed_task(0);
    return;
  }
  if (threads_.pool) {
    const auto call = [](void* context, int part) { (*static_cast<decltype(&flushed_task)>(context))(part); };
    threads_.pool->run(used, {call, &flushed_task});
    return;
  }
  // The team is always whole, because OpenMP ends and starts threads when its size changes.
#ifdef _OPENMP
#pragma omp parallel for num_threads(count()) schedule(static, 1)
#endif
  for (int worker = 0; worker < used; ++worker) flushed_task(worker);
}

void Workers::parallel_for(Index items, double cycles_per_item, FunctionRef<void(Range, int)> task) const {
  if (items <= 0) return;
  const Index used = std::min<Index>(items, worth_using(static_cast<double>(items) * cycles_per_item));
  run(static_cast<int>(used), [&](int worker) { task(share_of(items, used, worker), worker); });
}

}  // namespace tilefold
