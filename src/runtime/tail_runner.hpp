#pragma once

#include <list>
#include <vector>

#include "runtime/deferred_step.hpp"
#include "runtime/execution.hpp"

namespace tilefold {

/// Runs a program's tail as a program of its own, planned for the shapes that reach it.
class TailRunner {
 public:
  /// `outer` is the runner, if any, of which the program is a body.
  TailRunner(const Program& program, BodyRunner* outer);

  /// Sets the results that are outputs of the program. Returns false if a plan does not fit in memory, which
  /// the nodes may yet do one at a time.
  bool run(const RunValues& frame, const RunExtras& extras);

  /// Frees the arena until the next run, and all plans but the latest. Otherwise the plans of nested tails
  /// would multiply with each level.
  void suspend();

 private:
  struct Planned {
    Planned(Program compiled, BodyRunner* outer, Buffer spare)
        : program(std::move(compiled)), execution(program, outer, std::move(spare)) {}

    Program program;
    Execution execution;
  };

  /// The tail's nodes, with the shapes of the arguments.
  [[nodiscard]] Graph standing_alone() const;
  Planned& plan_for_arguments();
  void run_planned(const RunValues& frame, const RunExtras& extras);
  void add_times(const Program& tail, std::span<double> inner, std::span<double> outer) const;

  const Program& program_;
  BodyRunner* outer_;
  /// The values that the tail takes from the nodes before it, and the outputs of the program that it makes.
  std::vector<ValueId> inputs_;
  std::vector<Port> outputs_;
  std::vector<Tensor> arguments_;
  std::vector<ResultBuffers> buffers_;
  /// The latest first. Only that one has an arena, and only if `has_arena_`.
  std::list<Planned> plans_;
  bool has_arena_ = false;
};

}  // namespace tilefold
