// No value has a 4-bit type. An initializer of one stays as the file's bytes, and an internal node makes its
// int8 or uint8 value from them. That node is folded, unless `pack_low_bit_weights` takes the bytes first.
#pragma once

#include "graph/graph.hpp"
#include "onnx/tensor_reader.hpp"

namespace tilefold {

Node unpacking_node(std::string name, const FourBitForm& form, ValueId bytes, ValueId output);

/// Throws if a 4-bit value is put to a use in which its width would matter.
void check_four_bit_uses(const Graph& graph);

}  // namespace tilefold
