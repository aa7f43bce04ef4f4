#pragma once

#include <memory>

#include "conv/convolution.hpp"

namespace tilefold {

/// A convolution of 8-bit values over three spatial axes. Input and output are channels-last.
struct IntegerVolume {
  ConvShape slice;  ///< the problem without its depth
  AxisFootprint z;
  Index pixel_stride = 0;  ///< of the input
  DataType type = DataType::uint8;
  bool small_weights = false;  ///< see `has_small_weights`
};

/// Its runs compute the whole output.
std::unique_ptr<Convolution> make_integer_volume(const KernelTable& kernels, const IntegerVolume& problem);

}  // namespace tilefold
