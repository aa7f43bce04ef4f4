// The parts of a survey. Each adds the visits that every pass will make.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <tilefold/options.hpp>

#include "microkernels/table.hpp"
#include "survey/energy.hpp"
#include "survey/results.hpp"
#include "survey/settings.hpp"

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
  std::size_t memory = 0;            ///< the bytes that are free
  EnergyMeter meter{""};
  std::vector<Visit> visits{};
  Results results{};

  std::size_t pass = 0;
  double slice = 0;

  [[nodiscard]] int most_threads() const { return thread_counts.back(); }
  [[nodiscard]] Options options(int threads) const { return {.threads = threads, .isa = kernels.isa}; }
  [[nodiscard]] bool has_float16() const { return kernels.half.lanes > 0; }
  [[nodiscard]] double seconds_of(Work work) const { return time_work(work, slice); }

  /// Adds the row's sample of "joules" if `wanted`, and if there is a meter. Otherwise they are null.
  void sample_energy(Row& row, bool wanted, Work work) const {
    std::vector<double>& samples = row.samples["joules"];
    if (const std::optional<double> joules = wanted ? meter.joules(work) : std::nullopt)
      samples.push_back(*joules);
  }
};

/// With a slower meter, the many convolutions would leave time for too few passes.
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
