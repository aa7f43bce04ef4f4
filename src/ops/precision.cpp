#include "ops/precision.hpp"

#include <algorithm>
#include <array>

#include "ops/convert.hpp"
#include "ops/environment.hpp"

namespace tilefold {

bool is_other_float(DataType type) { return is_floating(type) && type != DataType::float32; }

void convert_constant(Value& value, DataType type, const Environment& environment) {
  if (!value.constant || value.type == type) return;
  const std::byte* source = value.constant->bytes().data();
  const auto fill = [&](const Buffer& to) {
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
