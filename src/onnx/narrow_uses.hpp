// An initializer of a narrow type stays as the file's bytes, and an internal node makes its widened value
// from them. That node is folded, unless `pack_low_bit_weights` takes the bytes first.
#pragma once

#include "graph/graph.hpp"
#include "onnx/narrow_types.hpp"

namespace tilefold {

Node unpacking_node(std::string name, const NarrowForm& form, ValueId bytes, ValueId output);

/// Throws if a value of a narrow type is put to a use in which its widened type would not do. It also tells
/// nodes what widening hides: one that dequantizes such a value gets the `NarrowType` as its parameters, and
/// a QuantizeLinear with such a zero point gets an `output_dtype`.
void settle_narrow_uses(Graph& graph);

}  // namespace tilefold
