#include "runtime/body_runner.hpp"

#include <algorithm>

#include "passes/passes.hpp"

namespace tilefold {

void BodyRunner::infer(Graph& graph, Environment& environment) const { infer_shapes(graph, environment); }

std::span<const Tensor> BodyRunner::run(const Body& body, std::span<const Tensor> arguments) {
  const Index most_trips = program_.model->limits.loop_trips;
  require(++outermost_->runs_ <= most_trips, "it has passed the limit of ", most_trips, " trips");
  std::list<Planned>& plans = plans_[body.graph];
  const auto found =
      std::ranges::find_if(plans, [&](const Planned& planned) { return planned.program.suits(arguments); });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
  } else {
    plans.emplace_front(compile_body(program_, body, arguments), this);
    // The arguments may lie in the plan that was latest, which is never the one dropped.
    if (plans.size() > most_plans) plans.pop_back();
  }
  return plans.front().execution.run(arguments, extras_);
}

}  // namespace tilefold
