#pragma once

#include <optional>
#include <vector>

#include "ops/environment.hpp"
#include "ops/invoke.hpp"
#include "runtime/program.hpp"
#include "runtime/result_buffers.hpp"

namespace tilefold {

/// Where a running program's values lie, by their ids.
struct RunValues {
  std::span<std::byte*> roots;
  /// Those that deferred nodes have computed.
  std::span<Tensor> results;
};

/// What the deferred nodes of one execution share.
struct DeferredContext {
  Environment environment;
  /// Their scratch grows to what the neediest kernel has asked for.
  Workers workers;
};

/// A deferred node in one execution. It keeps its kernel for as long as the shapes of its inputs stay the
/// same, and the contents of those that its operator has asked for.
class DeferredStep {
 public:
  DeferredStep(const Graph& graph, const Node& node);

  /// Returns false, having done nothing, if the node needs the general `evaluate`.
  bool run(const RunValues& frame, DeferredContext& context);

 private:
  struct Input {
    Value value;
    /// The bytes for which the kernel was prepared, if they are few. The kernel may refer to them.
    std::vector<std::uint64_t> contents{};
  };
  struct Output {
    Value value;
    ResultBuffers buffers{};
    /// Where its bytes start in the first input, if it is a contiguous part of that.
    std::optional<std::size_t> part{};
  };

  /// Finds the inputs, and returns whether the kernel suits them.
  bool bind_inputs(const RunValues& frame);
  bool prepare_kernel(DeferredContext& context);
  void bind_output(std::size_t index, const RunValues& frame);

  const Graph& graph_;
  const Node& node_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<LiveInput> live_;
  Operands operands_;
  std::vector<const std::byte*> input_bytes_;
  std::vector<std::byte*> output_bytes_;
  Kernel kernel_;
  bool is_prepared_ = false;
  bool needs_evaluate_ = false;
};

/// Those of one execution. Each is made when it first runs.
class DeferredSteps {
 public:
  /// Borrows both.
  DeferredSteps(const Program& program, const Options& options);

  /// As `DeferredStep::run`.
  bool run(std::size_t layer, const RunValues& frame, RandomStream* random);

 private:
  const Program& program_;
  DeferredContext context_;
  std::vector<std::unique_ptr<DeferredStep>> steps_;
};

}  // namespace tilefold
