// The parts that measure the machine itself: peak, bandwidth and micro-kernels.
#include <algorithm>

#include "survey/parts.hpp"
#include "workloads/ceilings.hpp"
#include "workloads/kernel_cases.hpp"

namespace tilefold::bench {
namespace {

void measure_peak(Survey& survey, DataType type, int threads) {
  // For each thread and run: enough that starting the threads counts for little.
  const double amount = std::min(survey.most_flops, 200e6);
  double operations = 0;
  double seconds = 0;
  if (type == DataType::float32) {
    const Workers workers(threads);
    const Index rounds = 1 + static_cast<Index>(amount / survey.kernels.peak(1));
    seconds = survey.seconds_of([&] { operations = run_peak(survey.kernels, workers, rounds); });
  } else {
    const TilePeak peak(survey.kernels, type, threads);
    seconds = survey.seconds_of([&] { operations = peak.run(amount); });
  }
  Row& row = survey.results.row("peak", {{"precision", std::string(name_of(type))}, {"threads", threads}});
  row.samples["gops"].push_back(operations / seconds / 1e9);
}

void measure_bandwidth(Survey& survey, const MemoryLevel& level, int threads) {
  const Streams streams(survey.kernels, threads, level.bytes,
                        static_cast<Index>(std::min(survey.most_flops, 16e6)));
  Row& row = survey.results.row(
      "bandwidth", {{"level", level.name}, {"bytes", level.bytes * threads}, {"threads", threads}});
  const auto best = [&](void (Streams::*stream)(Streams::Loop) const) {
    const double seconds = std::min(survey.seconds_of([&] { (streams.*stream)(Streams::Loop::kernels); }),
                                    survey.seconds_of([&] { (streams.*stream)(Streams::Loop::c_library); }));
    return streams.traffic() / seconds / 1e9;
  };
  row.samples["read_gb_s"].push_back(best(&Streams::read));
  row.samples["copy_gb_s"].push_back(best(&Streams::copy));
}

void measure_kernel(Survey& survey, const KernelCase& kernel) {
  const KernelOperands operands;
  const int calls = static_cast<int>(std::clamp(survey.most_flops / 1e6, 1.0, 64.0));
  const double seconds = survey.seconds_of([&] { kernel.repeat(survey.kernels, operands, calls); }) / calls;
  Row& row =
      survey.results.row("kernels", {{"name", kernel.name}, {"unit", kernel.streams ? "GB/s" : "GOP/s"}});
  row.samples["rate"].push_back(kernel.amount / seconds / 1e9);
}

}  // namespace

void add_peak(Survey& survey) {
  for (const DataType type : {DataType::float32, DataType::float16, DataType::int8}) {
    if (type == DataType::float16 && !survey.has_float16()) continue;
    survey.add_visits("peak", 1, [=, &survey](int threads) { measure_peak(survey, type, threads); });
  }
}

void add_bandwidth(Survey& survey) {
  // A quarter of the memory at most, and less on a machine that would take seconds to go over that.
  const double affordable = std::max(32 * survey.most_flops, 16e6);
  const auto most_bytes =
      static_cast<Index>(std::min({static_cast<double>(survey.memory) / 4, affordable, 1e9}));
  for (const int threads : survey.thread_counts) {
    for (const MemoryLevel& level : memory_levels(host_cpu(), threads, most_bytes)) {
      // The library assumes an L3 where it does not know the CPU.
      if (!level.distinct || (level.name == std::string_view("L3") && survey.caches.l3 == 0)) continue;
      survey.add_visit("bandwidth", 4, threads,
                       [=, &survey](int) { measure_bandwidth(survey, level, threads); });
    }
  }
}

void add_kernels(Survey& survey) {
  for (const KernelCase& kernel : kernel_cases(survey.kernels))
    survey.add_visit("micro-kernels", 1, 1, [=, &survey](int) { measure_kernel(survey, kernel); });
}

}  // namespace tilefold::bench
