#pragma once

#include <memory>

#include <tilefold/thread_pool.hpp>

namespace tilefold {

/// The pool behind `ThreadPool::create`. Throws an `Error` if a thread cannot be started.
std::shared_ptr<ThreadPool> make_sleeping_pool(int threads);

}  // namespace tilefold
