#pragma once

#include <list>
#include <map>

#include "ops/bodies.hpp"
#include "runtime/execution.hpp"

namespace tilefold {

/// Runs the bodies of one program's control flow, each as a program of its own for each set of shapes.
class BodyRunner final : public Bodies {
 public:
  /// `outer` is the runner, if any, of which the program is itself a body.
  BodyRunner(const Program& program, BodyRunner* outer)
      : program_(program), outermost_(outer != nullptr ? outer->outermost_ : this) {}

  /// Comes before each deferred node, and renews the limit on runs unless the node is nested.
  void begin_node(const RunExtras& extras) {
    runs_ = 0;
    extras_ = {.cancelled = extras.cancelled, .random = extras.random};
  }

  void infer(Graph& graph, Environment& environment) const override;
  std::span<const Tensor> run(const Body& body, std::span<const Tensor> arguments) override;

 private:
  struct Planned {
    Planned(Program compiled, BodyRunner* outer) : program(std::move(compiled)), execution(program, outer) {}

    Program program;
    Execution execution;
  };

  const Program& program_;
  BodyRunner* outermost_;
  Index runs_ = 0;
  RunExtras extras_;
  /// For each body, the latest first.
  std::map<const Graph*, std::list<Planned>> plans_;
};

}  // namespace tilefold
