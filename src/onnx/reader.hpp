#pragma once

#include <span>
#include <string>

#include <tilefold/options.hpp>

#include "graph/graph.hpp"
#include "onnx/source.hpp"

namespace tilefold {

/// What messages call a model that has no path.
inline constexpr const char* name_in_memory = "(model in memory)";

/// All throw an `Error` that names the file and the cause. Tensors borrow from the file, and keep it mapped.
/// A model's own functions are inlined.
Graph read_onnx_model(OnnxSource& source, const LoadOptions& options);
Graph read_onnx_model(const std::string& path, const LoadOptions& options = {});
Graph read_onnx_model(std::span<const std::byte> bytes, const LoadOptions& options = {});
Tensor read_onnx_tensor(const std::string& path);
/// Borrows from a copy of the bytes.
Tensor read_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace tilefold
