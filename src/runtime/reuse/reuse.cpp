#include "runtime/reuse/reuse.hpp"

#include <algorithm>

#include "core/build.hpp"
#include "reuse/options.hpp"
#include "runtime/program.hpp"

namespace tilefold {

std::shared_ptr<const ReusePlan> plan_reuse(Program& program, std::size_t most_bytes) {
  const ReuseOptions& options = program.options.reuse;
  if (options.mode == ReuseMode::off) return nullptr;
  require_reuse();
  validate(options);
  require(options.verified, ErrorCode::invalid_argument,
          "unverified clustering is only for a single convolution, as its error has no bound");

  LayerTolerances tolerances;
  std::size_t convolutions = 0;
  for (const Layer& layer : program.layers) {
    tolerances.push_back(layer.info.layer ? tolerance_of(options, convolutions++) : std::nullopt);
  }
  // A plan that still waits for its shapes has yet to prepare its convolutions.
  const bool waits = std::ranges::any_of(
      program.graph.inputs, [&](const Port& input) { return !program.graph.values[input.value].has_shape; });
  require(waits || options.layer_tolerances.empty() || options.layer_tolerances.size() == convolutions,
          ErrorCode::invalid_argument, "the reuse settings are for ", options.layer_tolerances.size(),
          " convolutions, but the plan has ", convolutions);
  if (!has_reuse) return nullptr;
  most_bytes = std::min(most_bytes, options.memory_limit);
  return options.mode == ReuseMode::frames ? plan_frames(program, tolerances, most_bytes)
                                           : plan_clustering(program, tolerances, most_bytes);
}

}  // namespace tilefold
