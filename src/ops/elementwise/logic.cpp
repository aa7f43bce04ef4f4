// Element-wise operators on truth values and on the bits of integers.
#include <algorithm>
#include <cmath>

#include "ops/engines/broadcast.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

template <class Function>
Kernel logical(Broadcast inputs, const Function& function) {
  const DataType type = inputs.common_type();
  require(type == DataType::boolean, "the inputs must be bool, not ", type);
  return inputs.map_as<std::int64_t>(type, function);
}

template <class Function>
Kernel bitwise(OpContext& op, const Function& function) {
  Broadcast inputs(op, op.input_count());
  const DataType type = inputs.common_type();
  require(!is_floating(type) && type != DataType::boolean, "the inputs must be integers, not ", type);
  return inputs.map_as<std::uint64_t>(type, function);
}

constexpr auto both = [](auto x) { return x[0] & x[1]; };
constexpr auto either = [](auto x) { return x[0] | x[1]; };
constexpr auto only_one = [](auto x) { return x[0] ^ x[1]; };

}  // namespace

Kernel logical_and(OpContext& op) { return logical(two_inputs(op), both); }
Kernel logical_or(OpContext& op) { return logical(two_inputs(op), either); }
Kernel logical_xor(OpContext& op) { return logical(two_inputs(op), only_one); }
Kernel logical_not(OpContext& op) {
  return logical({op, 1}, [](auto x) { return x[0] == 0; });
}

Kernel bitwise_and(OpContext& op) { return bitwise(op, both); }
Kernel bitwise_or(OpContext& op) { return bitwise(op, either); }
Kernel bitwise_xor(OpContext& op) { return bitwise(op, only_one); }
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
  return bitwise(op, [=](auto x) -> std::uint64_t {
    if (is_signed && !left)
      return wrapping(static_cast<std::int64_t>(x[0]) >> std::min<std::uint64_t>(x[1], 63));
    if (x[1] >= 64) return 0;
    return left ? x[0] << x[1] : x[0] >> x[1];
  });
}

Kernel is_nan(OpContext& op) {
  real_input(op, 0);
  return Broadcast(op, 1).map_as<double>(DataType::boolean, [](auto x) { return std::isnan(x[0]); });
}

Kernel is_inf(OpContext& op) {
  real_input(op, 0);
  const bool negative = op.flag("detect_negative", true);
  const bool positive = op.flag("detect_positive", true);
  return Broadcast(op, 1).map_as<double>(
      DataType::boolean, [=](auto x) { return std::isinf(x[0]) && (x[0] < 0 ? negative : positive); });
}

}  // namespace tilefold::ops
