// The activations of recurrent layers.
#pragma once

#include <vector>

#include "ops/context.hpp"

namespace tilefold {

struct GateFunction {
  Activation activation{};
  /// For a function that the kernel table lacks. It takes the activation's alpha and beta.
  float (*scalar)(float x, float alpha, float beta) = nullptr;

  /// In place.
  void apply(const KernelTable& kernels, const Block& block) const;
};

/// The node's activations for each direction in turn. `defaults` are those of one direction.
std::vector<GateFunction> read_gate_functions(OpContext& op, const std::vector<std::string>& defaults,
                                              Index directions);

}  // namespace tilefold
