#pragma once

#include <string>

#include "graph/graph.hpp"

namespace tilefold {

/// Both throw an `Error` that names the file and the cause. Tensors borrow from the file, and keep it mapped.
Graph read_onnx_model(const std::string& path);
Tensor read_onnx_tensor(const std::string& path);

}  // namespace tilefold
