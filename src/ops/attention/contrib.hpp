// What ONNX Runtime's attention operators read alike.
#pragma once

#include <cmath>
#include <initializer_list>

#include "ops/context.hpp"

namespace tilefold::ops {

/// Those of the inputs that are given must share one type of float, which is float32 once they are converted.
inline void require_floats(const OpContext& op, std::initializer_list<std::size_t> inputs) {
  const DataType type = op.input(*inputs.begin()).type;
  require(type != DataType::float64, "the operator is not defined for float64");
  for (const std::size_t index : inputs) {
    if (op.has_input(index) && op.input(index).type != type)
      fail("input ", quote(op.input(index).name), " must be ", type, ", not ", op.input(index).type);
  }
  static_cast<void>(op.float_input(*inputs.begin()));
}

inline const Value& int32_input(const OpContext& op, std::size_t index) {
  const Value& input = op.input(index);
  if (input.type != DataType::int32) fail("input ", quote(input.name), " must be int32, not ", input.type);
  return input;
}

inline Index head_count(OpContext& op, std::string_view name) {
  const Index heads = op.integer(name);
  require(heads > 0, "attribute '", name, "' must be positive");
  return heads;
}

/// A scale of 0 stands for the default.
inline double score_scale(OpContext& op, Index features) {
  const float given = op.real("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(features));
}

/// Null if the node does not have the output, or nothing reads it.
inline float* optional_output(const RunContext& run, std::size_t index) {
  return index < run.outputs.size() ? run.output(index) : nullptr;
}

}  // namespace tilefold::ops
