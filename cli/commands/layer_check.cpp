#include "commands/layer_check.hpp"

#include <map>

#include "commands/compare.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

Options plainest(const Options& options) {
  return {.threads = options.threads,
          .isa = options.isa,
          .conv = ConvAlgorithm::direct,
          .shapes = options.shapes,
          .optimize = false,
          .seed = options.seed};
}

/// A plan may keep a 16-bit value in float32.
bool stand_for_the_same(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.type() == b.type() || (is_floating(a.type()) && is_floating(b.type())));
}

}  // namespace

LayerCheck::LayerCheck(const Model& model, const Options& options)
    : optimised_(unwrap(unwrap(model.plan(options)).session())),
      plain_(unwrap(unwrap(model.plan(plainest(options))).session())) {}

std::string LayerCheck::run(std::span<const Tensor> inputs, double tolerance) {
  std::map<std::string, Tensor> expected;
  for (const TracedValue& value : unwrap(plain_.trace(inputs))) expected[value.name] = value.tensor;
  const std::vector<TracedValue> values = unwrap(optimised_.trace(inputs));
  const Plan plan = optimised_.plan();

  std::size_t compared = 0;
  double largest = 0;
  std::string worst;
  for (const TracedValue& value : values) {
    const auto twin = expected.find(value.name);
    if (twin == expected.end() || !stand_for_the_same(value.tensor, twin->second)) continue;
    const LayerInfo& info = plan.layers()[value.layer];
    const std::string layer =
        quote(info.name) + " (" + info.op + (info.algorithm.empty() ? "" : ", " + info.algorithm) + ")";
    const Verdict verdict = compare_numbers(value.tensor, twin->second, tolerance);
    if (!verdict.passed) {
      return "the optimised and unoptimised runs part at layer " + layer + ", in " + quote(value.name) +
             ": " + verdict.detail;
    }
    ++compared;
    if (verdict.error > largest) {
      largest = verdict.error;
      worst = "; the furthest is from " + layer + ": " + verdict.detail;
    }
  }
  if (compared == 0) return "the optimised and unoptimised runs have no value in common";
  return "the optimised and unoptimised runs agree on " + counted(compared, "value") + worst;
}

}  // namespace tilefold::cli
