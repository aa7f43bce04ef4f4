// The check that lets one tile stand in for another.
#pragma once

#include <cstdint>

#include "conv/convolution.hpp"

namespace tilefold {

/// The part of a tile's input that lies inside the image.
struct Patch {
  const float* data = nullptr;
  ImageStrides strides{};
  Index rows = 0;
  Index columns = 0;
  Index channels = 0;
  /// If not null, `data` is the whole input, and these say which of its pixels each of the patch's is.
  const std::int32_t* origins = nullptr;
  Index origins_stride = 0;

  [[nodiscard]] const float* pixel(Index y, Index x) const {
    return origins != nullptr ? data + origins[y * origins_stride + x] * strides.pixel
                              : data + y * strides.row + x * strides.pixel;
  }
  /// A patch of this size, elsewhere.
  [[nodiscard]] Patch like(const float* first, const ImageStrides& others) const {
    return {first, others, rows, columns, channels};
  }
};

/// 0 if the squared distance of every pixel from its counterpart is within the limit, which NaN is not.
/// Otherwise a number that tells where, and roughly by how much, one pixel is off. Only `patch`, or both, may
/// have origins.
std::uint32_t mismatch(const KernelTable& kernels, const Patch& patch, const Patch& other, float limit);

}  // namespace tilefold
