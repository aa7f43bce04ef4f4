#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// Whether the node is a Conv, MatMul or Gemm, with as many operands as those take.
bool takes_weights(const Node& node);

bool has_constant_inputs(const Graph& graph, const Node& node);

/// For each value, whether such a node takes it as its second input.
std::vector<bool> find_weights(const Graph& graph);

/// Whether the node is a DequantizeLinear that makes one of `weights` from constants. Folding it early would
/// spend the time and memory that quantization is there to save.
bool dequantizes_weights(const Graph& graph, const Node& node, const std::vector<bool>& weights);

}  // namespace tilefold
