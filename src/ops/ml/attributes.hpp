// The operators of ai.onnx.ml keep their weights in attributes. An absent list is an empty one.
#pragma once

#include <span>

#include "ops/context.hpp"

namespace tilefold::ops::ml {

/// From a list or a tensor, exactly.
std::vector<std::int64_t> integer_list(OpContext& op, std::string_view name);
/// Also from the attribute of this name with "_as_tensor" added, which can hold float64.
std::vector<double> real_list(OpContext& op, std::string_view name);
std::vector<float> float_list(OpContext& op, std::string_view name);
std::span<const std::string> text_list(OpContext& op, std::string_view name);

/// Throws unless the attribute has the `wanted` length.
void require_length(std::string_view name, std::size_t length, std::size_t wanted);

/// Throws if the attribute lists any strings, which a tensor would then have to hold.
void refuse_strings(OpContext& op, std::string_view name);

}  // namespace tilefold::ops::ml
