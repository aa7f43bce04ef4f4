// How operators take the floating-point types other than float32. The inputs of 16 bits are converted to
// float32, and the outputs back. Float64 has loops of its own, in operators that use `layer_input`.
#pragma once

#include "ops/context.hpp"

namespace tilefold {

/// Thrown by `OpContext::float_input` for a float of another width.
struct NeedsFloat32 : std::exception {};

/// Whether the type is floating-point, but not float32.
bool is_other_float(DataType type);

/// Whether the type is float16 or bfloat16.
bool is_half(DataType type);

/// As the parameters of a product: its B has 16 bits, but stands for its cast to float32.
struct HalfWeights {};

/// Whether the node is a MatMul, a Gemm or a FusedMatMul.
bool is_product(const Node& node);

/// Whether weights of this shape gain by a smaller type. A thinner matrix would mostly be padding.
bool is_large_matrix(const Shape& shape);

/// Whether the node's first input is float64, so that it must compute in float64.
inline bool in_float64(const OpContext& op) { return op.input(0).type == DataType::float64; }

/// As `OpContext::float_input`, except that a node `in_float64` gets its floats as they are.
const Value& layer_input(const OpContext& op, std::size_t index);

/// As `layer_input`, for an input whose type must be the first's, so that a kernel can read it in place.
const Value& same_input(const OpContext& op, std::size_t index);

/// From a 16-bit float to float32.
void widen_halves(DataType type, const std::byte* source, float* to, Range range);

/// Converts a constant. Plans share the float32 copy of a weight, and the forms that are packed from it.
void convert_constant(Value& value, DataType type, const Environment& environment);

/// The type of an output that came out as `computed` when the node was given float32 for these inputs.
DataType restored_type(const Node& node, const Operands& operands, std::size_t output, DataType computed);

}  // namespace tilefold
