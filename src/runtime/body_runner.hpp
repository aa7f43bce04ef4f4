#pragma once

#include <list>
#include <map>

#include "ops/bodies.hpp"
#include "runtime/control_step.hpp"
#include "runtime/execution.hpp"

namespace tilefold {

/// Runs the bodies of one program's nodes, each as a program of its own for each set of shapes.
class BodyRunner final : public Bodies {
 public:
  /// `outer` is the runner, if any, of which the program is itself a body.
  BodyRunner(const Program& program, BodyRunner* outer);

  /// Comes before each deferred node, and renews the limit on runs unless the node is nested.
  void begin_node(const RunExtras& extras) {
    runs_ = 0;
    extras_ = extras;
  }

  /// Null unless the layer is an If, Loop or Scan.
  ControlStep* control_step(std::size_t layer);

  void infer(Graph& graph, Environment& environment) const override;
  std::span<const Tensor> run(const Body& body, std::span<const Tensor> arguments) override;
  const Graph& planned(const Body& body, std::span<const Tensor> arguments) override;

 private:
  struct Planned {
    Planned(std::shared_ptr<const Program> compiled, BodyRunner* outer,
            std::optional<std::size_t> listed_at = {})
        : program(std::move(compiled)), execution(*program, outer), position(listed_at) {}

    std::shared_ptr<const Program> program;
    Execution execution;
    /// As `PlannedBody::position`. A profile does not list a body that a run had to plan.
    std::optional<std::size_t> position;
  };

  Planned& plan_for(const Body& body, std::span<const Tensor> arguments);

  const Program& program_;
  BodyRunner* outermost_;
  Index runs_ = 0;
  RunExtras extras_;
  std::map<std::size_t, ControlStep> control_steps_;  ///< by layer
  /// For each body, the latest first.
  std::map<const Graph*, std::list<Planned>> plans_;
};

}  // namespace tilefold
