#include "survey/survey.hpp"

#include <sys/utsname.h>
#include <tilefold/tilefold.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "microkernels/dispatch.hpp"
#include "output/text.hpp"
#include "survey/health.hpp"
#include "survey/passes.hpp"
#include "survey/sizes.hpp"
#include "survey/terminal.hpp"
#include "workloads/ceilings.hpp"

namespace tilefold::bench {
namespace {

constexpr Index sentinel_rounds = 2000;

bool includes(const SurveySettings& settings, const std::string& part) {
  const std::vector<std::string>& only = settings.only;
  return only.empty() || std::find(only.begin(), only.end(), part) != only.end();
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
  survey.results.machine = {{"cpu", name},
                            {"architecture", std::string(system.machine)},
                            {"cores", cpu.cores},
                            {"isa", survey.kernels.isa},
                            {"l1", survey.caches.l1},
                            {"l2", survey.caches.l2},
                            {"l3", survey.caches.l3}};
  if (!survey.caches.unreported.empty()) {
    survey.results.warn("caches", "The system reports no size for " +
                                      cli::join(survey.caches.unreported, " or ") +
                                      ", so sizes are assumed, and levels may be misnamed or missing.");
  }
}

EnergyMeter make_meter(const Survey& survey) {
  const SurveySettings& settings = survey.settings;
  if (settings.models.empty() && !includes(settings, "convolutions"))
    return EnergyMeter("It is measured only for convolutions and models.");
  const MeterTimes times{
      .probe = settings.is_short ? 0.1 : std::clamp(settings.seconds / 300, 0.2, 1.0),
      .least_window = settings.is_short ? 0.05 : 0.2,
      .longest_window = settings.models.empty() ? longest_convolution_window : longest_model_window};
  const Workers workers(survey.most_threads());
  return {settings.sysfs, [&] { run_peak(survey.kernels, workers, 10 * sentinel_rounds); }, times};
}

void warn_of_limits(Survey& survey) {
  Results& results = survey.results;
  if (survey.settings.is_short) {
    results.warnings.push_back(
        {"short", "Short mode takes one quick sample of small cases, so it has no intervals."});
  } else if (results.passes < enough_samples) {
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
  require(settings.shapes.empty() || !settings.models.empty(), "--shape is given, but no model");
  Survey survey{settings, select_kernels(settings.isa)};
  survey.cores = find_cores(allowed_cores());
  survey.caches = find_caches(settings.sysfs, survey.cores.fastest.front(), host_cpu());
  // It keeps the threads from one case to the next. They start here, so no `Pin` holds them.
  const Threads pool(resolve_threads(settings.threads == 0 ? survey.cores.usable : settings.threads));
  survey.thread_counts = {1};
  if (pool.count > 1) survey.thread_counts.push_back(pool.count);
  survey.memory = memory_budget();
  describe_setup(survey);

  const auto sentinel = [&] { survey.kernels.peak(sentinel_rounds); };
  const auto check = [&] {
    return check_up(settings.sysfs, sentinel, settings.is_short ? 0.02 : 0.1, survey.cores.fastest);
  };
  survey.most_flops =
      flop_limit(survey.kernels.peak(sentinel_rounds) / check().sentinel_seconds, settings.is_short);
  for (const Part& part : parts) {
    if (includes(settings, part.name)) part.add(survey);
  }
  require(!survey.visits.empty(), "there is nothing to measure");
  const double seconds_left = settings.seconds - (now() - start);
  survey.meter = make_meter(survey);
  if (survey.meter.works() && !settings.is_short)
    std::fprintf(stderr, "The first %zu passes measure energy too, which adds to the time.\n", energy_passes);

  std::vector<Checkup> checkups{check()};
  run_passes(survey, seconds_left, [&] { checkups.push_back(check()); });
  survey.results.run.emplace_back("seconds", now() - start);
  for (const Warning& warning : diagnose(checkups)) survey.results.warnings.push_back(warning);
  warn_of_limits(survey);
  return std::move(survey.results);
}

int deliver(const Results& results, const Destination& destination) {
  std::signal(SIGPIPE, SIG_IGN);  // the file must be written even if nobody reads the summary
  print_summary(results);
  std::fflush(stdout);
  const std::string json = json_of(results);
  try {
    cli::print_line("Wrote " + cli::printable(destination.write(json)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilefold-survey: %s. Its contents follow on standard output.\n",
                 cli::printable(error.what()).c_str());
    std::fputs(json.c_str(), stdout);
    return 1;
  }
  const auto models = results.tables.find("models");
  const bool lacks_a_model =
      models != results.tables.end() &&
      std::ranges::any_of(models->second, [](const Row& row) { return row.find("error") != nullptr; });
  return lacks_a_model || std::ranges::count(results.warnings, "failed", &Warning::kind) > 0 ? 1 : 0;
}

}  // namespace tilefold::bench
