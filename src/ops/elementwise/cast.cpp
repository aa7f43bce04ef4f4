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

}  // namespace

Kernel cast(OpContext& op) { return cast_to(op, type_attribute(op, "to")); }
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
