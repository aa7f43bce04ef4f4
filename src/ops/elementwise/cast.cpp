#include <algorithm>

#include "ops/engines/broadcast.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

Kernel cast_from_half(OpContext& op) {
  op.traits.layout = Layout::planar;
  op.set_output(DataType::float32, op.input(0).shape);
  return [type = op.input(0).type, count = op.input(0).count()](const RunContext& run) {
    run.workers.parallel_for(
        count, 1, [&](Range share, int) { widen_halves(type, run.inputs[0], run.output(), share); });
  };
}

Kernel cast_to(OpContext& op, DataType type) {
  op.ignore("saturate");  // both concern only 8-bit floats
  op.ignore("round_mode");
  if (type == op.input(0).type) return identity(op);
  if (type == DataType::float32 && is_half(op.input(0).type)) return cast_from_half(op);
  return Broadcast(op, 1).map(type, [](auto x) { return x[0]; });
}

/// Before opset 6, the type is given by name.
DataType named_type(OpContext& op) {
  // In the order of ONNX's codes, from 1.
  const std::initializer_list<std::string_view> names = {"FLOAT",  "UINT8",  "INT8",   "UINT16", "INT16",
                                                         "INT32",  "INT64",  "STRING", "BOOL",   "FLOAT16",
                                                         "DOUBLE", "UINT32", "UINT64"};
  const std::string name = op.text("to");
  const auto* found = std::ranges::find(names, name);
  require(found != names.end() && name != "STRING", ErrorCode::unsupported,
          "attribute 'to' has the unsupported value ", quote(name));
  return static_cast<DataType>(found - names.begin() + 1);
}

}  // namespace

Kernel cast(OpContext& op) { return cast_to(op, op.opset() < 6 ? named_type(op) : type_attribute(op, "to")); }
Kernel cast_like(OpContext& op) { return cast_to(op, op.input(1).type); }

Kernel bit_cast(OpContext& op) {
  const Value& input = op.input(0);
  const DataType type = type_attribute(op, "to");
  require(size_of(type) == size_of(input.type), input.type, " and ", type, " differ in width");
  op.set_output(type, input.shape);
  return [bytes = input.byte_size()](const RunContext& run) {
    std::copy_n(run.inputs[0], bytes, run.outputs[0]);
  };
}

}  // namespace tilefold::ops
