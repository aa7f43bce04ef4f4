#include "ops/precision.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "ops/engines/staging.hpp"
#include "ops/environment.hpp"

namespace tilefold {
namespace {

/// Has no branch, so that loops of it vectorise, and makes no denormal, which would be flushed.
float from_float16(std::uint32_t bits) {
  constexpr std::uint32_t rebias = (127U - 15U) << 23U;
  const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffU);
  const std::uint32_t is_tiny = 0U - static_cast<std::uint32_t>(magnitude < 0x400);
  const std::uint32_t is_special = 0U - static_cast<std::uint32_t>(magnitude >= 0x7c00);
  const auto tiny = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const std::uint32_t ordinary = ((bits & 0x7fffU) << 13U) + rebias + (rebias & is_special);
  return std::bit_cast<float>((bits & 0x8000U) << 16U | (tiny & is_tiny) | (ordinary & ~is_tiny));
}

}  // namespace

void widen_halves(DataType type, const std::byte* source, float* to, Range range) {
  const auto* from = reinterpret_cast<const std::uint16_t*>(source);
  if (type == DataType::float16) {
    for (Index i = range.begin; i < range.end; ++i) to[i] = from_float16(from[i]);
  } else {
    for (Index i = range.begin; i < range.end; ++i)
      to[i] = std::bit_cast<float>(std::uint32_t{from[i]} << 16U);
  }
}

bool is_half(DataType type) { return type == DataType::float16 || type == DataType::bfloat16; }

bool is_other_float(DataType type) { return is_floating(type) && type != DataType::float32; }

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
    if (is_half(value.type) && type == DataType::float32) {
      widen_halves(value.type, source, to.data<float>(), {0, value.count()});
      return;
    }
    std::array<double, 256> numbers{};
    for_each_block({0, value.count()}, std::ssize(numbers), [&](Range block) {
      const std::span row(numbers.data(), static_cast<std::size_t>(block.size()));
      widen<double>(value.type, element_at(source, block.begin, size_of(value.type)), 1, row);
      narrow<double>(row, type, element_at(to.data(), block.begin, size_of(type)), 1);
    });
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
