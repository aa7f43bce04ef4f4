// The operands of matrix products.
#pragma once

#include "gemm/low_bit_weights.hpp"
#include "workloads/operands.hpp"

namespace tilefold::bench {

// clang-format off
inline constexpr GemmShape gemm_shapes[] = {
    {1024, 1024, 1024}, {256, 256, 256},                                 // squares
    {3136, 64, 576}, {784, 128, 1152}, {196, 256, 2304}, {49, 2048, 512},  // layers of ResNet-50
    {128, 1536, 384},                                                    // a transformer's feed-forward layer
    {8, 1024, 1024}, {1, 1000, 2048},                                    // few rows, and a classifier
    {1024, 8, 1024},                                                     // few columns
    {1024, 1024, 4}, {1024, 1024, 16}};                                  // shallow
// clang-format on

constexpr double flops_of(GemmShape shape) {
  return 2.0 * static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k);
}

/// C = A * B, all row-major.
struct Matrices {
  static constexpr Index weights_per_scale = 32;

  GemmShape shape;
  Floats a{shape.m * shape.k};
  Floats b{shape.k * shape.n};
  Floats c{shape.m * shape.n};

  /// B's bytes as levels, and its floats as scales. K is a multiple of `weights_per_scale`.
  [[nodiscard]] LowBitWeights low_bit_weights(int bits, bool zero_points) const {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(b.data());
    const Index blocks = shape.k / weights_per_scale;
    return {.bits = bits,
            .is_signed = true,
            .block = weights_per_scale,
            .levels = {bytes, 1, shape.k},
            .scales = {b.data(), 1, blocks},
            .zero_points = {zero_points ? bytes : nullptr, 1, blocks}};
  }
};

}  // namespace tilefold::bench
