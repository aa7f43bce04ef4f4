// The two ceilings: arithmetic and memory bandwidth.
#include <algorithm>
#include <cctype>

#include "harness.hpp"
#include "microkernels/dispatch.hpp"
#include "suites.hpp"
#include "workloads/ceilings.hpp"

namespace tilefold::bench {
namespace {

void time_peak(State& state, const Options& options) {
  const KernelTable& kernels = select_kernels(options.isa);
  const Workers workers(options.threads);
  double flops = 0;
  const double seconds = take_turns(state, {[&] { flops = run_peak(kernels, workers); }})[0];
  state.counters["gflops"] = flops / seconds / 1e9;
}

void time_bandwidth(State& state, const Options& options, Index bytes, bool copies) {
  const Streams streams(select_kernels(options.isa), options.threads, bytes);
  const auto stream = [&](Streams::Loop loop) { copies ? streams.copy(loop) : streams.read(loop); };
  const std::vector<double> seconds =
      take_turns(state, {[&] { stream(Streams::Loop::kernels); }, [&] { stream(Streams::Loop::c_library); }});
  report_bytes(state, streams.traffic(), std::ranges::min(seconds));
}

}  // namespace

void add_machine_benchmarks(const Options& options) {
  add("machine/peak", [=](State& state) { time_peak(state, options); });
  for (const bool copies : {false, true}) {
    for (const MemoryLevel& level : memory_levels(host_cpu(), options.threads)) {
      std::string name = level.name;
      name[0] = static_cast<char>(std::tolower(name[0]));
      add(concat("machine/", copies ? "copy/" : "read/", name),
          [=](State& state) { time_bandwidth(state, options, level.bytes, copies); });
    }
  }
}

}  // namespace tilefold::bench
