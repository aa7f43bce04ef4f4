// The activations of recurrent layers.
#pragma once

#include <vector>

#include "ops/context.hpp"

namespace tilefold {

struct GateFunction {
  /// Of the kind `identity` if the kernel table lacks the function.
  Activation activation{};
  /// Takes the activation's alpha and beta.
  double (*scalar)(double x, double alpha, double beta) = nullptr;

  double operator()(double x) const { return scalar(x, activation.alpha, activation.beta); }
  /// In place.
  void apply(const KernelTable& kernels, const Block& block) const;
};

/// The node's activations for each direction in turn. `defaults` are those of one direction.
std::vector<GateFunction> read_gate_functions(OpContext& op, const std::vector<std::string>& defaults,
                                              Index directions);

}  // namespace tilefold
