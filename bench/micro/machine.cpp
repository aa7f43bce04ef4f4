// The two ceilings: arithmetic and memory bandwidth.
#include <algorithm>
#include <cstring>

#include "core/cpu.hpp"
#include "harness.hpp"
#include "suites.hpp"

namespace tilefold::bench {
namespace {

void time_peak(State& state, const Options& options) {
  const Workers workers(options.threads);
  double flops = 0;
  const double seconds = take_turns(state, {[&] { flops = run_peak(options, workers); }})[0];
  state.counters["gflops"] = flops / seconds / 1e9;
}

/// Each worker has `bytes` of its own, and reads them all or copies one half to the other.
void time_bandwidth(State& state, const Options& options, Index bytes, bool copies) {
  const Workers workers(options.threads, static_cast<std::size_t>(bytes));
  workers.run(workers.count(),
              [&](int worker) { std::memset(workers.scratch(worker), 0, workers.scratch_bytes()); });
  const Index count = bytes / Index{sizeof(float)};
  const Index passes = ceil_div(16 << 20, bytes);
  const auto stream = [&](int worker) {
    float* data = workers.scratch(worker);
    for (Index pass = 0; pass < passes; ++pass) {
      if (copies) {
        std::copy_n(data, count / 2, data + count / 2);
      } else {
        // The search finds nothing, and is the C library's fastest loop that only reads.
        benchmark::DoNotOptimize(std::memchr(data, 1, static_cast<std::size_t>(bytes)));
      }
      benchmark::ClobberMemory();
    }
  };
  const double seconds = take_turns(state, {[&] { workers.run(workers.count(), stream); }})[0];
  report_bytes(state, static_cast<double>(bytes * passes) * workers.count(), seconds);
}

}  // namespace

void add_machine_benchmarks(const Options& options) {
  add("machine/peak", [=](State& state) { time_peak(state, options); });
  const Cpu& cpu = host_cpu();
  const std::pair<const char*, Index> levels[] = {
      {"l1", cpu.l1.bytes / 2},
      {"l2", cpu.l2.bytes / 2},
      {"l3", cpu.l3.bytes / 4 / options.threads},
      {"memory", (cpu.l2.bytes + cpu.l3.bytes) * 8 / options.threads}};
  for (const bool copies : {false, true}) {
    for (const auto& level : levels) {
      add(concat("machine/", copies ? "copy/" : "read/", level.first),
          [=](State& state) { time_bandwidth(state, options, level.second, copies); });
    }
  }
}

}  // namespace tilefold::bench
