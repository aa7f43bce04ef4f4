#include "ops/precision.hpp"

#include <algorithm>

#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"

namespace tilefold {

void widen_halves(DataType type, const std::byte* source, float* to, Range range) {
  widen<float>(type, element_at(source, range.begin, size_of(type)), 1,
               {to + range.begin, static_cast<std::size_t>(range.size())});
}

bool is_half(DataType type) { return type == DataType::float16 || type == DataType::bfloat16; }

bool is_other_float(DataType type) { return is_floating(type) && type != DataType::float32; }

bool is_product(const Node& node) {
  if (node.domain.empty()) return node.op == "MatMul" || node.op == "Gemm";
  return node.domain == "com.microsoft" && node.op == "FusedMatMul";
}

bool is_large_matrix(const Shape& shape) { return shape.size() == 2 && std::min(shape[0], shape[1]) >= 32; }

const Value& layer_input(const OpContext& op, std::size_t index) {
  return in_float64(op) ? real_input(op, index) : op.float_input(index);
}

const Value& same_input(const OpContext& op, std::size_t index) {
  if (!in_float64(op)) return op.float_input(index);
  const Value& value = op.input(index);
  if (value.type != DataType::float64) fail("its inputs mix float64 and ", value.type);
  return value;
}

void convert_constant(Value& value, DataType type, const Environment& environment) {
  if (!value.constant || value.type == type) return;
  const std::byte* source = value.constant->bytes().data();
  const auto fill = [&](const Buffer& to) {
    convert(value.type, source, 1, type, to.data(), 1, value.count());
  };
  const Weights weights{.cache = value.weight_id != 0 ? environment.cache() : nullptr, .id = value.weight_id};
  const PackedWeights bytes =
      weights.packed(concat(type), static_cast<std::size_t>(value.count()) * size_of(type), fill);
  value.set_constant({type, value.shape, {bytes->data(), bytes->size()}, bytes});
}

DataType restored_type(const Node& node, const Operands& operands, std::size_t output, DataType computed) {
  const bool is_statistic = node.op == "LayerNormalization" && output > 0;
  const auto first = std::ranges::find_if(
      operands.inputs, [](const Value* input) { return input != nullptr && is_floating(input->type); });
  return computed != DataType::float32 || is_statistic || first == operands.inputs.end() ? computed
                                                                                         : (*first)->type;
}

}  // namespace tilefold
