#include <algorithm>
#include <cstdio>
#include <random>

#include "commands/commands.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/inputs.hpp"
#include "job.hpp"
#include "output/text.hpp"
#include "values.hpp"

namespace tilefold::cli {
namespace {

constexpr double warm_up_ms = 100;
constexpr double default_ms = 1000;
constexpr std::size_t least_default_runs = 3;
constexpr std::size_t most_profiled_runs = 1000;
constexpr std::size_t longest_request = 64;

/// Wide integers are likely to be indices, so they stay small.
Tensor seeded_tensor(const ValueInfo& input, std::mt19937& random) {
  if (!input.has_shape || std::ranges::count(input.shape, -1) > 0) {
    fail("input " + quote(input.name) + " has no fixed shape: give --shape or --input");
  }
  std::size_t count = 1;
  for (const Index size : input.shape) count *= static_cast<std::size_t>(size);
  const double low = is_floating(input.type) ? -1 : input.type == DataType::int8 ? -128 : 0;
  const double high = input.type == DataType::uint8 ? 255 : input.type == DataType::int8 ? 127 : 1;
  std::vector<double> values(count);
  for (double& value : values) value = low + (high - low) * static_cast<double>(random()) / 0x1p32;
  return from_doubles(input.type, input.shape, values);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<double> time_runs(Session& session, std::span<const Tensor> inputs, std::size_t least_runs,
                              double least_ms) {
  std::vector<double> times;
  for (const Stopwatch total; times.size() < least_runs || total.ms() < least_ms;) {
    session.reset_reuse();  // or it would find the input that it has just seen
    const Stopwatch stopwatch;
    unwrap(session.run(inputs));
    times.push_back(stopwatch.ms());
  }
  return times;
}

/// In runs of its own, so that reading the clock so often does not slow the whole-model figure.
std::vector<LayerTime> time_layers(Session& session, std::span<const Tensor> inputs, std::size_t runs) {
  const Plan plan = session.plan();
  std::vector<std::vector<double>> samples(plan.layers().size());
  for (std::size_t i = 0; i < runs; ++i) {
    session.reset_reuse();
    const std::vector<double> times = unwrap(session.profile(inputs));
    for (std::size_t layer = 0; layer < samples.size(); ++layer) samples[layer].push_back(times.at(layer));
  }
  std::vector<LayerTime> layers(samples.size());
  double total_ms = 0;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i].layer = plan.layers()[i];
    layers[i].median_ms = median(samples[i]);
    total_ms += layers[i].median_ms;
  }
  for (LayerTime& time : layers) {
    if (time.median_ms == 0) continue;
    time.share = time.median_ms / total_ms;
    if (time.layer.flops > 0 && !time.layer.repeats) time.gflops = time.layer.flops / time.median_ms / 1e6;
  }
  return layers;
}

void print_layers(const std::vector<LayerTime>& layers) {
  Table table{{"ms", "share", "GFLOP/s", "operator", "algorithm", "output", "name"}};
  for (const auto& [layer, median_ms, share, gflops] : layers) {
    table.push_back({formatted("%.3f", median_ms), formatted("%.1f%%", 100 * share),
                     gflops ? formatted("%.1f", *gflops) : "", describe(layer), layer.algorithm,
                     to_string(layer.output_shape), layer.name});
  }
  print_table(table, "rrrllll");
  if (std::ranges::any_of(layers, [](const LayerTime& time) { return time.layer.algorithm == "dynamic"; }))
    print_line(
        "The time of a dynamic layer includes preparing it, and any layers inside it that are not listed.");
  print_line("");
}

void print_text(const BenchReport& report) {
  if (report.layers) print_layers(*report.layers);
  print_line(formatted("Median %.3f ms over %s, from %.3f to %.3f ms (%s); loaded in %.1f ms",
                       report.median_ms, counted(report.runs, "run").c_str(), report.min_ms, report.max_ms,
                       describe(report.setup).c_str(), report.setup.load_ms));
}

BenchReport summarize(const Setup& setup, const std::vector<double>& times) {
  const auto [min_ms, max_ms] = std::ranges::minmax(times);
  return {setup, times.size(), median(times), min_ms, max_ms, std::nullopt};
}

/// The number on the next line of standard input, or nothing at its end.
std::optional<std::size_t> read_run_count() {
  std::string line;
  int letter = 0;
  while ((letter = std::getchar()) != EOF && letter != '\n') {
    if (line.size() == longest_request) fail("a line of standard input is too long for a number of runs");
    line.push_back(static_cast<char>(letter));
  }
  if (std::ferror(stdin) != 0) fail("cannot read standard input");
  if (letter == EOF && line.empty()) return std::nullopt;
  return parse_count(trim(line), 1, largest_count);
}

/// Nothing is warmed up here: the caller knows what ran between the turns, and asks for runs to discard.
void take_turns(Session& session, std::span<const Tensor> inputs, const Setup& setup, bool json) {
  while (const auto runs = read_run_count()) {
    const BenchReport report = summarize(setup, time_runs(session, inputs, *runs, 0));
    json ? print_json(report) : print_text(report);
    if (std::fflush(stdout) != 0) fail("cannot write to standard output");
  }
}

}  // namespace

void bench(const Arguments& arguments) {
  Job job(arguments);
  job.require_support();
  const auto given = read_inputs(job.inputs(), arguments);
  const Plan plan = job.plan(given);
  Session session = unwrap(plan.session());
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  for (const auto& tensor : given) {
    inputs.push_back(tensor ? *tensor : seeded_tensor(plan.inputs()[inputs.size()], random));
  }

  if (arguments.turns) {
    take_turns(session, inputs, job.setup(plan), arguments.json);
    return;
  }
  time_runs(session, inputs, 1, warm_up_ms);
  const auto times = time_runs(session, inputs, arguments.runs.value_or(least_default_runs),
                               arguments.runs ? 0 : default_ms);
  BenchReport report = summarize(job.setup(plan), times);
  if (arguments.profile)
    report.layers = time_layers(session, inputs, std::min(times.size(), most_profiled_runs));
  arguments.json ? print_json(report) : print_text(report);
}

}  // namespace tilefold::cli
