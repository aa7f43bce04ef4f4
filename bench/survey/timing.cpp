#include "survey/timing.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "survey/statistics.hpp"

namespace tilefold::bench {
namespace {

/// Less would not let sleeping threads wake, nor the caches fill.
constexpr double least_slice = 0.002;

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void pause_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

double time_work(Work work, double slice) {
  // Short runs are timed in batches, so that reading the clock counts for little.
  const double least_batch = std::max(slice / 200, 20e-6);
  const double end = now() + slice;
  work();
  std::vector<double> samples;
  for (int batch = 1; samples.empty() || now() < end;) {
    const double start = now();
    for (int i = 0; i < batch; ++i) work();
    const double seconds = now() - start;
    if (seconds < least_batch) {
      batch *= 2;
    } else {
      samples.push_back(seconds / batch);
    }
  }
  return median_of(samples);
}

double repeat_for(double seconds, Work work) {
  const double start = now();
  double runs = 0;
  do {
    work();
    ++runs;
  } while (now() - start < seconds);
  return (now() - start) / runs;
}

Schedule::Schedule(double seconds, double slices)
    : seconds_(seconds), slice_(std::max(seconds / wanted_passes / slices / 2, least_slice)) {}

bool Schedule::end_pass(double elapsed) {
  const double pass = elapsed - elapsed_;
  const double left = seconds_ - elapsed;
  elapsed_ = elapsed;
  const double next = left / std::max(wanted_passes - ++passes_, 1);
  slice_ = std::max(slice_ * std::clamp(next / pass, 0.5, 1.5), least_slice);
  return left > pass / 2;
}

}  // namespace tilefold::bench
