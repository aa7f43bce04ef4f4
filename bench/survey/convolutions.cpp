// The parts that measure convolutions: each algorithm, and the scaling with threads.
#include <set>

#include "survey/parts.hpp"
#include "survey/sizes.hpp"
#include "workloads/layers.hpp"
#include "workloads/networks.hpp"

namespace tilefold::bench {
namespace {

struct Method {
  std::string algorithm;
  bool chosen;
  DataType type;
  int threads;
};

void measure_layer(Survey& survey, const ConvOperands& layer, const Method& method, Work run) {
  Row& row = survey.results.row(
      "convolutions", {{"layer", layer_name(layer.shape)},
                       {"algorithm", method.algorithm},
                       {"chosen", method.chosen},
                       {"precision", std::string(name_of(method.type))},
                       {"threads", method.threads},
                       {"flops", layer.shape.flops()},
                       {"bytes", static_cast<std::int64_t>(layer.elements() * size_of(method.type))}});
  row.samples["ms"].push_back(1e3 * survey.seconds_of(run));
  survey.sample_energy(
      row, method.threads == survey.most_threads() && survey.meter.window() <= longest_convolution_window,
      run);
}

void compare_algorithms(Survey& survey, const ConvShape& shape, int threads) {
  std::set<std::string> seen;
  const auto measure = [&](const ConvOperands& layer, const Options& options) {
    const auto convolution = layer.prepare(options);
    const bool chosen = options.conv == ConvAlgorithm::automatic;
    if (!seen.insert(convolution->algorithm()).second && !chosen) return;
    const Workers workers(threads, convolution->workspace_bytes());
    measure_layer(survey, layer, {convolution->algorithm(), chosen, layer.type, threads},
                  [&] { layer.run(*convolution, workers); });
  };
  const Options usual = survey.options(threads);
  const ConvOperands layer{shape};
  for_each_algorithm(shape, usual, [&](const char*, const Options& forced) { measure(layer, forced); });
  if (survey.has_float16()) measure({shape, DataType::float16}, usual);
  QuantizedLayer integer = layer.prepare_int8(usual);
  measure_layer(survey, layer, {integer.algorithm(), true, DataType::int8, threads},
                [&] { layer.run(integer); });
}

/// 1, 2, 4 and so on, and the most.
std::vector<int> doubling_to(int most) {
  std::vector<int> counts;
  for (int threads = 1; threads < most; threads *= 2) counts.push_back(threads);
  counts.push_back(most);
  return counts;
}

void measure_scaling(Survey& survey, const std::string& kind, const ConvShape& shape) {
  const ConvOperands layer{shape};
  double alone = 0;
  for (const int threads : doubling_to(survey.most_threads())) {
    const Pin pin = survey.pin_for(threads);
    const auto convolution = layer.prepare(survey.options(threads));
    const Workers workers(threads, convolution->workspace_bytes());
    const double seconds = survey.seconds_of([&] { layer.run(*convolution, workers); });
    if (threads == 1) alone = seconds;
    Row& row =
        survey.results.row("scaling", {{"work", kind + ' ' + layer_name(shape)}, {"threads", threads}});
    row.samples["ms"].push_back(1e3 * seconds);
    row.samples["speedup"].push_back(alone / seconds);
  }
}

}  // namespace

void add_convolutions(Survey& survey) {
  for (const ConvShape& shape : shrunk(typical_layers(), survey.most_flops)) {
    survey.add_visits("convolutions", 4,
                      [=, &survey](int threads) { compare_algorithms(survey, shape, threads); });
  }
}

void add_scaling(Survey& survey) {
  const Window three{3, 1, 1, 1, 1};
  const auto slices = static_cast<double>(doubling_to(survey.most_threads()).size());
  const auto add = [&](const std::string& kind, const ConvShape& whole) {
    const ConvShape shape = shrunk(whole, survey.most_flops);
    survey.visits.push_back(
        {"thread scaling", slices, [=, &survey] { measure_scaling(survey, kind, shape); }});
  };
  add("pointwise", {1, 28, 28, 512, 512});
  add("dense", {1, 56, 56, 64, 64, 1, three, three});
  add("depthwise", {1, 56, 56, 144, 144, 144, three, three});
}

}  // namespace tilefold::bench
