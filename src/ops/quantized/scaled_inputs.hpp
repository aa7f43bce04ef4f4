// The operators of quantized models, by the file that holds them.
#pragma once

#include "ops/operators.hpp"

namespace tilefold::ops {

// quantize.cpp
Operator checked_scale, dequantize_linear, dynamic_quantize_linear, quantize_linear, taken_apart;
// integer_layers.cpp
Operator conv_integer, matmul_integer, scaled_conv_integer, scaled_matmul_integer;

/// The inputs of the two scaled operators, which passes make. They give the floats
/// (x - x_zero) * (weights - weight_zeros) * scales + bias, or bytes where quantization is fused in.
/// `weight_zeros` and `scales` have one entry, or one for each output channel.
namespace scaled_input {
enum : std::uint8_t { x, weights, bias, x_zero, weight_zeros, scales };
}

/// Throws unless all are positive and finite.
void check_scales(std::span<const float> scales);

}  // namespace tilefold::ops
