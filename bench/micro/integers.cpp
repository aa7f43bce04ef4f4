// 8-bit layers, in turns with the best float algorithm for the same shape.
#include <tilefold/kernels.hpp>

#include "harness.hpp"
#include "suites.hpp"
#include "workloads/layers.hpp"

namespace tilefold::bench {
namespace {

constexpr Window padded_three{3, 1, 1, 1, 1};

constexpr std::pair<const char*, ConvShape> integer_layers[] = {
    {"gemm_1024x1024x1024", {1, 1, 1024, 1024, 1024}},
    {"gemm_128x1536x384", {1, 1, 128, 384, 1536}},
    {"gemm_1x1000x2048", {1, 1, 1, 2048, 1000}},
    {"1x1_56_64to256", {1, 56, 56, 64, 256}},
    {"3x3_56_64to64", {1, 56, 56, 64, 64, 1, padded_three, padded_three}},
    {"3x3_14_256to256", {1, 14, 14, 256, 256, 1, padded_three, padded_three}},
    {"depthwise_56_144", {1, 56, 56, 144, 144, 144, padded_three, padded_three}},
};

void time_beside_float(State& state, const Options& options, const ConvShape& shape) {
  const ConvOperands layer{shape};
  QuantizedLayer integer = layer.prepare_int8(options);
  Conv2d real = value_of(Conv2d::create(shape, {layer.weights.span()}, options));
  const std::vector<double> seconds = take_turns(
      state,
      {[&] { layer.run(integer); }, [&] { value_of(real.run(layer.input.span(), layer.output.span())); }});
  state.counters["gops"] = shape.flops() / seconds[0] / 1e9;
  state.counters["over_float"] = seconds[1] / seconds[0];
  state.counters["packed_bytes"] = static_cast<double>(integer.packed_bytes());
  state.counters["workspace_bytes"] = static_cast<double>(integer.workspace_bytes());
  state.SetLabel(integer.algorithm());
}

}  // namespace

void add_integer_benchmarks(const Options& options) {
  for (const auto& [name, shape] : integer_layers)
    add(concat("int8/", name),
        [options, layer = shape](State& state) { time_beside_float(state, options, layer); });
}

}  // namespace tilefold::bench
