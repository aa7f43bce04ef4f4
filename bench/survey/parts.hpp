// The parts of a survey. Each adds the visits that every pass will make.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <tilefold/options.hpp>

#include "microkernels/table.hpp"
#include "survey/energy.hpp"
#include "survey/host.hpp"
#include "survey/results.hpp"
#include "survey/settings.hpp"
#include "survey/statistics.hpp"

namespace tilefold::bench {

/// Makes new operands, as their place in memory affects speed, and adds one sample to each of its figures.
struct Visit {
  std::string title;
  double slices = 1;  ///< about how many it takes
  std::function<void()> run;
};

struct Survey {
  const SurveySettings& settings;
  const KernelTable& kernels;
  std::vector<int> thread_counts{};  ///< one, and the most
  double most_flops = 0;             ///< larger cases are shrunk
  std::size_t memory = 0;            ///< the bytes that it may take
  Cores cores{};
  Caches caches{};
  std::function<double()> clock = now;  ///< for the schedule
  EnergyMeter meter{""};
  std::vector<Visit> visits{};
  Results results{};

  std::size_t pass = 0;
  double slice = 0;
  double energy_seconds = 0;  ///< spent on measuring energy

  [[nodiscard]] int most_threads() const { return thread_counts.back(); }
  [[nodiscard]] Options options(int threads) const { return {.threads = threads, .isa = kernels.isa}; }
  [[nodiscard]] bool has_float16() const { return kernels.half.lanes > 0; }
  [[nodiscard]] double seconds_of(Work work) const { return time_work(work, slice); }

  /// Work for one thread stays on the fastest cores, as it would otherwise be timed now on a big one and now
  /// on a little one.
  [[nodiscard]] Pin pin_for(int threads) const {
    return Pin(threads == 1 ? cores.fastest : std::span<const int>());
  }

  using Measure = std::function<void(int threads)>;
  void add_visit(const std::string& title, double slices, int threads, const Measure& measure);
  /// One for each of `thread_counts`.
  void add_visits(const std::string& title, double slices, const Measure& measure);

  void sample_idle_power();
  /// Adds the row's sample of "joules" if `wanted`, and if there is a meter. Otherwise they are null.
  void sample_energy(Row& row, bool wanted, Work work);

 private:
  void add_energy_sample(std::vector<double>& samples, FunctionRef<std::optional<double>()> measure);
};

/// Energy is slow to measure, so only the first passes do it: enough for an interval, and two to spare.
inline constexpr std::size_t energy_passes = enough_samples + 2;
/// With a slower meter, the many convolutions would take too long.
inline constexpr double longest_convolution_window = 0.5;
inline constexpr double longest_model_window = 5;

void add_peak(Survey& survey);
void add_bandwidth(Survey& survey);
void add_kernels(Survey& survey);
void add_gemm(Survey& survey);
void add_precisions(Survey& survey);
void add_convolutions(Survey& survey);
void add_scaling(Survey& survey);
/// Tries each model first, and reports one that fails at once.
void add_models(Survey& survey);

struct Part {
  const char* name;
  void (*add)(Survey&);
};

inline constexpr Part parts[] = {
    {"peak", add_peak},       {"bandwidth", add_bandwidth},   {"kernels", add_kernels},
    {"gemm", add_gemm},       {"precisions", add_precisions}, {"convolutions", add_convolutions},
    {"scaling", add_scaling}, {"models", add_models}};

}  // namespace tilefold::bench
