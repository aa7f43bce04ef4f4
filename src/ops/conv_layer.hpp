#pragma once

#include <memory>
#include <optional>

#include "conv/convolution.hpp"
#include "ops/engines/fused_epilogue.hpp"

namespace tilefold {

/// A prepared Conv node.
struct ConvLayer {
  ConvProblem problem;
  Weights weights;  ///< valid only while planning
  std::unique_ptr<const Convolution> convolution;
  Index output_stride;
  FusedEpilogue epilogue;
  std::optional<std::size_t> gate_input;

  [[nodiscard]] ConvArgs bind(const RunContext& run) const {
    return {.input = run.input(0),
            .output = run.output(),
            .output_stride = output_stride,
            .epilogue = epilogue.bind(run),
            .gate = gate_input ? run.input(*gate_input) : nullptr,
            .wanted = run.wanted.marks,
            .rows = run.rows};
  }
};

}  // namespace tilefold
