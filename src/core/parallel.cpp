#include "core/parallel.hpp"

#include <algorithm>

#include "core/cpu.hpp"
#include "core/denormals.hpp"
#include "core/error.hpp"

namespace tilefold {

int resolve_threads(int requested) {
  constexpr int most = 1024;
  require(requested >= 0 && requested <= most, "threads must be from 0 to ", most, ", not ", requested);
#ifdef _OPENMP
  return requested == 0 ? host_cpu().threads : requested;
#else
  return 1;
#endif
}

Workers::Workers(int count, std::size_t scratch_bytes)
    : count_(count),
      scratch_bytes_((scratch_bytes + cache_line - 1) / cache_line * cache_line),
      scratch_(static_cast<std::size_t>(checked_product({count, static_cast<Index>(scratch_bytes_)}))) {}

int Workers::worth_using(double cycles) const {
  // A fork and join, with the cache lines that follow the work, costs a few thousand cycles.
  constexpr double least_share = 10'000;
  return static_cast<int>(std::clamp(cycles / least_share, 1.0, static_cast<double>(count_)));
}

void Workers::run(int used, FunctionRef<void(int)> task) const {
  const auto flushed_task = [&](int worker) {
    const FlushDenormals flush;
    task(worker);
  };
  if (used <= 1) {
    flushed_task(0);
    return;
  }
  // The team is always whole, because OpenMP ends and starts threads when its size changes.
#ifdef _OPENMP
#pragma omp parallel for num_threads(count_) schedule(static, 1)
#endif
  for (int worker = 0; worker < used; ++worker) flushed_task(worker);
}

void Workers::parallel_for(Index items, double cycles_per_item, FunctionRef<void(Range, int)> task) const {
  if (items <= 0) return;
  const Index used = std::min<Index>(items, worth_using(static_cast<double>(items) * cycles_per_item));
  run(static_cast<int>(used), [&](int worker) { task(share_of(items, used, worker), worker); });
}

}  // namespace tilefold
