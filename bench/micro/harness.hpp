// What the microbenchmarks share: timing and counters.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include <tilefold/options.hpp>

#include "core/parallel.hpp"
#include "workloads/operands.hpp"

namespace tilefold::bench {

using benchmark::State;
using Task = FunctionRef<void()>;

/// Registers a benchmark that times itself with one of the two functions below.
benchmark::internal::Benchmark* add(const std::string& name, std::function<void(State&)> body);

/// Runs the tasks one after another in each iteration, so that a drifting clock rate touches all alike, and
/// returns the median seconds of each. The first gives the benchmark's own time. `before` is not timed.
std::vector<double> take_turns(State& state, std::initializer_list<Task> tasks, Task before = [] {});
/// The median seconds of a task that is too short to time singly. `repeat` runs it so many times.
double time_in_batches(State& state, FunctionRef<void(int)> repeat);

/// Sets `gflops`, and `peak_share` against the peak as measured now on the same ISA and threads.
void report_flops(State& state, const Options& options, double flops, double seconds);
void report_bytes(State& state, double bytes, double seconds);

/// Goes round copies of a layer, so that each run finds its weights outside every cache.
class Rotation {
 public:
  /// Warm weights have one copy, which stays wherever it fits.
  Rotation(bool cold, std::size_t packed_bytes);

  [[nodiscard]] std::size_t copies() const { return copies_; }
  [[nodiscard]] std::size_t current() const { return turn_ % copies_; }
  void advance();

 private:
  std::size_t copies_ = 1;
  std::size_t turn_ = 0;
  bool sweeps_ = false;
};

}  // namespace tilefold::bench
