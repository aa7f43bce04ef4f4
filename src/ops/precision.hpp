// How an operator that has only a float32 kernel takes the other floating-point types: its inputs are
// converted to float32, and its outputs back.
#pragma once

#include "ops/context.hpp"

namespace tilefold {

/// Thrown by `OpContext::float_input` for a float of another width.
struct NeedsFloat32 : std::exception {};

/// Whether the type is floating-point, but not float32.
bool is_other_float(DataType type);

/// Whether the type is float16 or bfloat16.
bool is_half(DataType type);

/// From one of those to float32. It is vectorised, as every such graph has this cast at its edges.
void widen_halves(DataType type, const std::byte* source, float* to, Range range);

/// Converts a constant. Plans share the float32 copy of a weight, and the forms that are packed from it.
void convert_constant(Value& value, DataType type, const Environment& environment);

/// The type of an output that came out as `computed` when the node was given float32 for these inputs.
DataType restored_type(const Node& node, const Operands& operands, std::size_t output, DataType computed);

}  // namespace tilefold
