#include "survey/survey.hpp"

#include <sys/utsname.h>
#include <tilefold/tilefold.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "microkernels/dispatch.hpp"
#include "output/text.hpp"
#include "survey/health.hpp"
#include "survey/parts.hpp"
#include "survey/sizes.hpp"
#include "survey/sysfs.hpp"
#include "survey/terminal.hpp"
#include "workloads/ceilings.hpp"

namespace tilefold::bench {
namespace {

/// Seconds for each of the survey's own measurements.
struct Pace {
  double sentinel;
  double energy_probe;
  double energy_window;
};
constexpr Pace full_pace{0.1, 2, 0.2};
constexpr Pace short_pace{0.02, 0.2, 0.05};
constexpr double short_slice = 0.001;

constexpr Index sentinel_rounds = 2000;

bool includes(const SurveySettings& settings, const std::string& part) {
  const std::vector<std::string>& only = settings.only;
  return only.empty() || std::find(only.begin(), only.end(), part) != only.end();
}

std::size_t free_memory() {
  const std::string info = read_text("/proc/meminfo");
  const std::string key = "MemAvailable:";
  const std::size_t at = info.find(key);
  if (at == std::string::npos) return data_limit();
  const std::uint64_t bytes = 1024 * std::strtoull(&info[at + key.size()], nullptr, 10);
  return static_cast<std::size_t>(std::min<std::uint64_t>(bytes, data_limit()));
}

void describe_setup(Survey& survey) {
  const Cpu& cpu = host_cpu();
  utsname system{};
  uname(&system);
  const std::string name = cpu.name.empty() ? system.machine : cpu.name;
  const SurveySettings& settings = survey.settings;
  survey.results.run = {{"label", settings.label.empty() ? name : settings.label},
                        {"date", utc_time("%FT%TZ")},
                        {"mode", settings.is_short ? "short" : "full"}};
#ifdef __clang__
  const char* compiler = __VERSION__;
#else
  const char* compiler = "GCC " __VERSION__;
#endif
  survey.results.library = {
      {"version", tilefold_version()}, {"commit", source_commit}, {"compiler", compiler}};
  survey.results.machine = {{"cpu", name},        {"architecture", std::string(system.machine)},
                            {"cores", cpu.cores}, {"isa", survey.kernels.isa},
                            {"l1", cpu.l1.bytes}, {"l2", cpu.l2.bytes},
                            {"l3", cpu.l3.bytes}};
}

void start_meter(Survey& survey, const Pace& pace) {
  const SurveySettings& settings = survey.settings;
  const bool has_convolutions = includes(settings, "convolutions");
  const bool has_models = !settings.models.empty();
  if (has_convolutions || has_models) {
    const Workers workers(survey.most_threads());
    survey.meter = EnergyMeter(
        settings.sysfs, [&] { run_peak(survey.kernels, workers, 10 * sentinel_rounds); }, pace.energy_probe,
        pace.energy_window);
  } else {
    survey.meter = EnergyMeter("It is measured only for convolutions and models.");
  }
  if (survey.meter.window() > (has_models ? longest_model_window : longest_convolution_window))
    survey.meter = EnergyMeter("The counter updates too slowly.");
  survey.results.energy_counters = survey.meter.names();
  survey.results.energy_note = survey.meter.note();
  if (has_convolutions && survey.meter.window() > longest_convolution_window)
    survey.results.energy_note =
        "The counter updates too slowly for the convolutions, so only models have joules.";
}

void warn_of_limits(Survey& survey) {
  constexpr std::size_t enough_passes = 8;
  Results& results = survey.results;
  if (survey.settings.is_short) {
    results.warnings.push_back(
        {"short", "Short mode takes one quick sample of small cases, so it has no intervals."});
  } else if (results.passes < enough_passes) {
    results.warnings.push_back(
        {"few passes", "There was time for only " + cli::counted(results.passes, "sample") +
                           " of each figure, so intervals are unsure. Raise --seconds."});
  }
#ifdef TILEFOLD_UNOPTIMISED
  results.warnings.push_back({"unoptimised", "This is not a release build, so its figures are too low."});
#endif
}

}  // namespace

std::string utc_time(const char* format) {
  const std::time_t time = std::time(nullptr);
  char text[32];
  return {text, std::strftime(text, sizeof text, format, std::gmtime(&time))};
}

Results run_survey(const SurveySettings& settings) {
  const double start = now();
  require(settings.models.empty() || includes(settings, "models"),
          "models are named, but --only leaves them out");
  const Pace& pace = settings.is_short ? short_pace : full_pace;
  Survey survey{settings, select_kernels(settings.isa)};
  const Threads pool(resolve_threads(settings.threads));  // keeps the threads from one case to the next
  survey.thread_counts = {1};
  if (pool.count > 1) survey.thread_counts.push_back(pool.count);
  survey.memory = free_memory();
  describe_setup(survey);

  const auto sentinel = [&] { survey.kernels.peak(sentinel_rounds); };
  const double peak = survey.kernels.peak(sentinel_rounds) / time_work(sentinel, pace.sentinel);
  survey.most_flops = flop_limit(peak, settings.is_short);
  for (const Part& part : parts) {
    if (includes(settings, part.name)) part.add(survey);
  }
  require(!survey.visits.empty(), "there is nothing to measure");
  start_meter(survey, pace);

  double slices = 0;
  for (const Visit& visit : survey.visits) slices += visit.slices;
  const double first_pass = now();
  Schedule schedule(settings.seconds - (first_pass - start), slices);
  std::vector<Checkup> checkups{check_up(settings.sysfs, sentinel, pace.sentinel)};
  Progress progress;
  do {
    survey.slice = settings.is_short ? short_slice : schedule.slice();
    if (const auto watts = survey.meter.measure_idle()) survey.results.idle_watts.push_back(*watts);
    double done = 0;
    for (const Visit& visit : survey.visits) {
      progress.show(settings.is_short ? done / slices : (now() - start) / settings.seconds, survey.pass,
                    visit.title);
      visit.run();
      done += visit.slices;
    }
    checkups.push_back(check_up(settings.sysfs, sentinel, pace.sentinel));
    survey.results.passes = ++survey.pass;
  } while (!settings.is_short && schedule.end_pass(now() - first_pass));

  survey.results.run.emplace_back("seconds", now() - start);
  for (const Warning& warning : diagnose(checkups)) survey.results.warnings.push_back(warning);
  warn_of_limits(survey);
  return std::move(survey.results);
}

}  // namespace tilefold::bench
