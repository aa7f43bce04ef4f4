#pragma once

#include <memory>
#include <optional>

#include "conv/convolution.hpp"
#include "ops/engines/fused_epilogue.hpp"

namespace tilefold {

/// A prepared convolution over one or two spatial axes, of any type.
struct ConvLayer {
  /// Describes the node's kernel in `op.info`. The convolution is prepared, and `bias` is the node's own.
  ConvLayer(OpContext& op, const ConvProblem& solved, const Weights& filters,
            std::unique_ptr<const Convolution> prepared, const std::vector<double>& bias);

  [[nodiscard]] ConvArgs bind(const RunContext& run) const;

  ConvProblem problem;
  Weights weights;  ///< valid only while planning
  std::unique_ptr<const Convolution> convolution;
  Index output_stride;
  std::size_t output_width;  ///< bytes in an element
  FusedEpilogue epilogue;
  std::optional<std::size_t> gate_input;
};

}  // namespace tilefold
