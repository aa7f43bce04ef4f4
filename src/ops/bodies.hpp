// What control flow and the runtime ask of each other.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/nesting.hpp"

namespace tilefold {

class Environment;

/// Plans and runs nested graphs. `arguments` are for a body's inputs and then its captures.
class Bodies {
 public:
  virtual ~Bodies() = default;

  /// Works out the shapes of a graph from those of its inputs.
  virtual void infer(Graph& graph, Environment& environment) const = 0;

  /// The arguments may be the results of the call before. The results are valid until the next call.
  virtual std::span<const Tensor> run(const Body& body, std::span<const Tensor> arguments) = 0;

  /// The body as it is planned for the shapes of these arguments, until the next call.
  virtual const Graph& planned(const Body& body, std::span<const Tensor> arguments) = 0;
};

/// Where the outputs of an If, Loop or Scan go.
class ControlOutputs {
 public:
  virtual ~ControlOutputs() = default;

  /// Copies the tensor, or shares its bytes. Does nothing for an output that nothing reads.
  virtual void set(std::size_t index, const Tensor& tensor) = 0;
  /// Room for an output that is read.
  virtual std::byte* place(std::size_t index, DataType type, const Shape& shape) = 0;
  /// Its room if the plan knows its shape, and otherwise nothing.
  [[nodiscard]] virtual std::span<std::byte> planned(std::size_t index) const = 0;
};

/// One session's state for an If, Loop or Scan. It keeps all that a run needs, so that one with the same
/// shapes allocates nothing. `inputs` are the node's, of which an omitted one has no type.
class ControlFlow {
 public:
  virtual ~ControlFlow() = default;

  /// The types and shapes that the body is first given. No input needs bytes.
  virtual std::span<const Tensor> first_arguments(const Body& body, std::span<const Tensor> inputs) = 0;

  virtual void run(std::span<const Tensor> inputs, Bodies& bodies, ControlOutputs& outputs) = 0;
};

/// Borrows a node that `is_control_flow`. Throws an `Error` that names it if it is malformed.
std::unique_ptr<ControlFlow> make_control_flow(const Node& node, Environment& environment);

/// The node's inputs without their bytes. One whose shape is not known has no type.
std::vector<Tensor> blank_inputs(const Graph& graph, const Node& node);

}  // namespace tilefold
