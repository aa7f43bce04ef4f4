#pragma once

#include <map>
#include <span>
#include <string>

#include "graph/graph.hpp"

namespace tilefold {

/// Both throw an `Error` that names the file and the cause. Tensors borrow from the file, and keep it mapped.
/// `external` stands in for files of external data. A model's own functions are inlined.
Graph read_onnx_model(const std::string& path,
                      const std::map<std::string, std::span<const std::byte>>& external = {});
Tensor read_onnx_tensor(const std::string& path);

}  // namespace tilefold
