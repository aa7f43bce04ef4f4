#pragma once

#include <random>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

/// The picture with a second helping of its noise, whose standard deviation is about `deviation`.
///
/// Demosaicing, scaling and compression make a camera's noise alike in neighbouring pixels and channels, and
/// such noise moves a network further than white noise does. So the noise is taken from the difference to the
/// `neighbour`, the frame before or after. White noise stands in where that has too little.
Tensor with_more_noise(const Tensor& picture, const Tensor& neighbour, double deviation,
                       std::mt19937& random);

}  // namespace tilefold::cli
