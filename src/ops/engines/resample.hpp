// The engine for operators that map positions along each axis on its own, as Pad and Resize do.
#pragma once

#include <vector>

#include "ops/context.hpp"

namespace tilefold {

/// Where each output position along one axis comes from. An axis with no positions is unchanged.
struct AxisMap {
  static constexpr Index outside = -1;

  Index taps = 1;
  /// `taps` input positions for each output position. Where the first is `outside`, the output is filled.
  std::vector<Index> positions{};
  /// One for each position, where there is interpolation.
  std::vector<double> weights{};
};

/// Maps input 0 to the output, which is already set. `fill` is one element. Weights need float32.
Kernel resample(OpContext& op, std::vector<AxisMap> maps, const Tensor& fill);

}  // namespace tilefold
