#pragma once

#include <span>

#include "graph/nesting.hpp"

namespace tilefold {

class Environment;

/// What control flow asks of the layers above the operators.
class Bodies {
 public:
  virtual ~Bodies() = default;

  /// Works out the shapes of a graph from those of its inputs.
  virtual void infer(Graph& graph, Environment& environment) const = 0;

  /// `arguments` are for the body's inputs and then its captures, and may be the results of the call before.
  /// The results are valid until the next call.
  virtual std::span<const Tensor> run(const Body& body, std::span<const Tensor> arguments) = 0;
};

}  // namespace tilefold
