// Pooling for what the vector kernels leave: three axes, indices, norms, doubles and bytes.
#pragma once

#include "ops/engines/sliding.hpp"

namespace tilefold {

/// Consecutive windows along one axis that the image's edges cut alike.
struct Stretch {
  Index first_output = 0;
  Index outputs = 1;
  Index first_input = 0;  ///< under the first tap that lies in the image
  Index taps = 0;         ///< that lie in the image
  Index divisor = 0;
};

Stretch window_at(const AxisFootprint& axis, Index output, bool counts_padding);
/// One for each output, or with `merge` as few as cover them.
std::vector<Stretch> stretches_of(const AxisFootprint& axis, bool counts_padding, bool merge);

struct Pooling {
  enum class Kind : std::uint8_t { max, average, norm };

  Kind kind = Kind::max;
  bool counts_padding = false;  ///< for an average
  double p = 2;                 ///< for a norm
  bool column_major = false;    ///< for the indices of maxima
};

Kernel planar_pool(OpContext& op, const Pooling& pooling, const Shape& kernel);

}  // namespace tilefold
