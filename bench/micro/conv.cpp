// Convolution: each algorithm's speed on real layers, its speed on denormals, and its error.
#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <tilefold/kernels.hpp>

#include "harness.hpp"
#include "suites.hpp"
#include "support/reference_conv.hpp"
#include "workloads/layers.hpp"

namespace tilefold::bench {
namespace {

void time_layer(State& state, const Options& options, const ConvShape& shape, bool cold) {
  const ConvOperands layer{shape};
  std::vector<std::unique_ptr<const Convolution>> copies;
  const Convolution& first = *copies.emplace_back(layer.prepare(options));
  Rotation rotation(cold, first.packed_bytes());
  while (copies.size() < rotation.copies()) copies.push_back(layer.prepare(options));
  const Workers workers(options.threads, first.workspace_bytes());
  const auto run = [&] { layer.run(*copies[rotation.current()], workers); };
  report_flops(state, options, shape.flops(), take_turns(state, {run}, [&] { rotation.advance(); })[0]);
  state.counters["packed_bytes"] = static_cast<double>(first.packed_bytes());
  state.counters["workspace_bytes"] = static_cast<double>(first.workspace_bytes());
  state.SetLabel(first.algorithm());
}

void time_denormals(State& state, const Options& options, const ConvShape& shape) {
  constexpr float tiny = std::numeric_limits<float>::min() / 2;
  const ConvOperands normal{shape};
  const ConvOperands tiny_weights{.shape = shape, .weights = Floats(shape.weight_count(), tiny)};
  const ConvOperands tiny_input{.shape = shape, .input = Floats(std::ssize(normal.input.span()), tiny)};
  const auto first = normal.prepare(options);
  const auto second = tiny_weights.prepare(options);
  const auto third = tiny_input.prepare(options);
  const Workers workers(options.threads, first->workspace_bytes());
  const std::vector<double> seconds =
      take_turns(state, {[&] { normal.run(*first, workers); }, [&] { tiny_weights.run(*second, workers); },
                         [&] { tiny_input.run(*third, workers); }});
  state.counters["weights_slowdown"] = seconds[1] / seconds[0];
  state.counters["input_slowdown"] = seconds[2] / seconds[0];
  state.SetLabel(first->algorithm());
}

/// The input is what a ReLU leaves, and the weights have no mean.
void measure_error(State& state, const Options& options, const ConvShape& shape) {
  const ConvOperands layer{shape};
  for (float& value : layer.input.span()) value = std::max(value, 0.0F);
  Conv2d conv = value_of(Conv2d::create(shape, {layer.weights.span()}, options));
  take_turns(state, {[&] { value_of(conv.run(layer.input.span(), layer.output.span())); }});
  const float* actual = layer.output.data();
  double error = 0;
  double norm = 0;
  for (const double expected : test::reference_conv(shape, layer.input.data(), layer.weights.data())) {
    error += std::pow(*actual++ - expected, 2);
    norm += expected * expected;
  }
  state.counters["relative_error"] = std::sqrt(error / norm);
  state.SetLabel(conv.algorithm());
}

}  // namespace

void add_conv_benchmarks(const Options& options, const Network& network) {
  std::set<std::string> seen;
  for (const ConvShape& shape : network.layers) {
    const std::string layer = layer_name(shape);
    if (!seen.insert(layer).second) continue;
    for (const bool cold : {false, true}) {
      for_each_algorithm(shape, options, [&](const char* algorithm, const Options& forced) {
        add(concat("conv/", network.name, "/", layer, "/", algorithm, cold ? "/cold" : "/warm"),
            [=](State& state) { time_layer(state, forced, shape, cold); });
      });
    }
  }
}

void add_denormal_benchmarks(const Options& options) {
  const Window window{3, 1, 1, 1, 1};
  for (const Index groups : {1, 64}) {
    const ConvShape shape{1, 28, 28, 64, 64, groups, window, window};
    for_each_algorithm(shape, options, [&](const char* algorithm, const Options& forced) {
      add(concat("denormals/", layer_name(shape), "/", algorithm),
          [=](State& state) { time_denormals(state, forced, shape); });
    });
  }
}

void add_error_benchmarks(const Options& options) {
  for (const Index size : {3, 5}) {
    for (const Index channels : {16, 64, 256, 1024}) {
      const Window window{size, 1, 1, size / 2, size / 2};
      const ConvShape shape{1, 24, 24, channels, 16, 1, window, window};
      for_each_algorithm(shape, options, [&](const char* algorithm, const Options& forced) {
        if (forced.conv == ConvAlgorithm::automatic) return;
        add(concat("error/", layer_name(shape), "/", algorithm), [=](State& state) {
          measure_error(state, forced, shape);
        })->Iterations(1);
      });
    }
  }
}

}  // namespace tilefold::bench
