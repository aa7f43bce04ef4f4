#include "harness.hpp"

#include <algorithm>
#include <chrono>

#include "core/cpu.hpp"
#include "microkernels/dispatch.hpp"
#include "workloads/ceilings.hpp"

namespace tilefold::bench {
namespace {

double seconds_of(Task task) {
  const auto start = std::chrono::steady_clock::now();
  task();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Enough to push anything else out of the caches.
Index evicting_bytes() { return 2 * (host_cpu().l2.bytes + host_cpu().l3.bytes); }

}  // namespace

benchmark::internal::Benchmark* add(const std::string& name, std::function<void(State&)> body) {
  return benchmark::RegisterBenchmark(name.c_str(), std::move(body))
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

std::vector<double> take_turns(State& state, std::initializer_list<Task> tasks, Task before) {
  for (const Task task : tasks) task();
  std::vector<std::vector<double>> samples(tasks.size());
  while (state.KeepRunning()) {
    before();
    auto sample = samples.begin();
    for (const Task task : tasks) sample++->push_back(seconds_of(task));
    state.SetIterationTime(samples.front().back());
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

double time_in_batches(State& state, FunctionRef<void(int)> repeat) {
  constexpr int batch = 64;
  std::vector<double> samples;
  while (state.KeepRunningBatch(batch)) {
    samples.push_back(seconds_of([&] { repeat(batch); }));
    state.SetIterationTime(samples.back());
  }
  return median(samples) / batch;
}

void report_flops(State& state, const Options& options, double flops, double seconds) {
  const Workers workers(options.threads);
  const KernelTable& kernels = select_kernels(options.isa);
  double peak_flops = 0;
  std::vector<double> samples(15);
  for (double& sample : samples) sample = seconds_of([&] { peak_flops = run_peak(kernels, workers); });
  state.counters["gflops"] = flops / seconds / 1e9;
  state.counters["peak_share"] = flops / seconds / (peak_flops / median(samples));
}

void report_bytes(State& state, double bytes, double seconds) {
  state.counters["gb_per_s"] = bytes / seconds / 1e9;
}

// Small weights would need too many copies to fill the caches, so each lap begins with a sweep instead.
Rotation::Rotation(bool cold, std::size_t packed_bytes) {
  if (!cold) return;
  constexpr Index most_copies = 64;
  const Index needed = 1 + ceil_div(evicting_bytes(), std::max<Index>(1, static_cast<Index>(packed_bytes)));
  copies_ = static_cast<std::size_t>(std::min(needed, most_copies));
  sweeps_ = needed > most_copies;
}

void Rotation::advance() {
  if (turn_++ % copies_ != 0 || !sweeps_) return;
  static const Floats sweep(evicting_bytes() / Index{sizeof(float)});
  benchmark::DoNotOptimize(select_kernels().sum(sweep.data(), std::ssize(sweep.span())));
}

}  // namespace tilefold::bench
