// Element-wise operators on truth values and on the bits of integers.
#include <algorithm>

#include "ops/engines/broadcast.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// A file may hold any byte for true.
template <class Map>
Kernel logical(Broadcast inputs, Map /*map*/) {
  const DataType type = inputs.common_type();
  require(type == DataType::boolean, "the inputs must be bool, not ", type);
  return inputs.map_rows(type, type, type, &map_stateless<std::uint8_t, Map>);
}

DataType integer_type(const Broadcast& inputs) {
  const DataType type = inputs.common_type();
  require(!is_floating(type) && type != DataType::boolean, "the inputs must be integers, not ", type);
  return type;
}

/// Each bit is on its own, so a loop over bytes serves every width.
Kernel on_bytes(OpContext& op, void (*loop)(const Rows&)) {
  Broadcast inputs(op, op.input_count());
  const DataType type = integer_type(inputs);
  return inputs.map_rows(type, type, type,
                         [loop, width = static_cast<Index>(size_of(type))](const Rows& rows) {
                           loop({rows.inputs, rows.output, rows.count * width, rows.kernels});
                         });
}

template <class Map>
Kernel bitwise(OpContext& op, Map /*map*/) {
  return on_bytes(op, &map_stateless<std::uint8_t, Map>);
}

}  // namespace

Kernel logical_and(OpContext& op) {
  return logical(two_inputs(op), [](auto x) { return (int{x[0] != 0} & int{x[1] != 0}) != 0; });
}
Kernel logical_or(OpContext& op) {
  return logical(two_inputs(op), [](auto x) { return (x[0] | x[1]) != 0; });
}
Kernel logical_xor(OpContext& op) {
  return logical(two_inputs(op), [](auto x) { return (x[0] == 0) != (x[1] == 0); });
}
Kernel logical_not(OpContext& op) {
  return logical({op, 1}, [](auto x) { return x[0] == 0; });
}

Kernel bitwise_and(OpContext& op) {
  return bitwise(op, [](auto x) { return x[0] & x[1]; });
}
Kernel bitwise_or(OpContext& op) {
  return bitwise(op, [](auto x) { return x[0] | x[1]; });
}
Kernel bitwise_xor(OpContext& op) {
  return bitwise(op, [](auto x) { return x[0] ^ x[1]; });
}
Kernel bitwise_not(OpContext& op) {
  return bitwise(op, [](auto x) { return ~x[0]; });
}

Kernel bit_shift(OpContext& op) {
  using enum DataType;
  const DataType type = op.input(0).type;
  const bool is_signed = type == int8 || type == int16 || type == int32 || type == int64;
  require(!is_signed || op.opset() >= 28, "the inputs must be unsigned before opset 28, not ", type);
  require(op.has_attribute("direction"), "attribute 'direction' is missing");
  const bool left = op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  // Widening extends the sign, so a negative distance acts as one past the type's width.
  Broadcast inputs(op, 2);
  return inputs.map_as<std::uint64_t>(integer_type(inputs), [=](auto x) -> std::uint64_t {
    if (is_signed && !left)
      return wrapping(static_cast<std::int64_t>(x[0]) >> std::min<std::uint64_t>(x[1], 63));
    if (x[1] >= 64) return 0;
    return left ? x[0] << x[1] : x[0] >> x[1];
  });
}

}  // namespace tilefold::ops
