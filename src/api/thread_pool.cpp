#include <tilefold/thread_pool.hpp>

#include "api/guarded.hpp"
#include "core/parallel.hpp"
#include "core/sleeping_pool.hpp"

namespace tilefold {

Result<std::shared_ptr<ThreadPool>> ThreadPool::create(int threads) {
  return guarded([&] { return make_sleeping_pool(resolve_threads(threads)); });
}

}  // namespace tilefold
