#pragma once

#include "graph/graph.hpp"

namespace tilefold {

/// As `LoadOptions::quantized_inputs`: drops each such QuantizeLinear, and sets its input's
/// `Port::quantization`.
void expose_quantized_inputs(Graph& graph);

}  // namespace tilefold
