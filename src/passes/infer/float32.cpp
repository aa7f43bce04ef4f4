#include "passes/infer/float32.hpp"

#include <algorithm>
#include <utility>

#include "core/build.hpp"
#include "graph/custom_nodes.hpp"
#include "graph/nesting.hpp"
#include "ops/precision.hpp"
#include "passes/discontinuities.hpp"

namespace tilefold {

bool Float32Rewriter::helps(const Node& node) const {
  // These take their meaning from the type itself.
  if (node.op == "CastLike" || node.op == "BitCast" || custom_operator_of(node) != nullptr) return false;
  const auto is_constant = [&](ValueId id) { return id != no_value && graph_.values[id].constant; };
  // Arithmetic is faster in float32 and can be fused. Moving elements is not, unless it saves a cast.
  const auto gains = [&](ValueId id) {
    return id != no_value && is_half(graph_.values[id].type) &&
           (node.traits.layout == Layout::follows || twins_.contains(id));
  };
  // A twin has not been rounded to 16 bits, which a discontinuous step would show.
  return std::ranges::any_of(node.inputs, gains) && std::ranges::none_of(node.outputs, is_constant) &&
         !is_discontinuous(node);
}

std::optional<std::size_t> Float32Rewriter::half_weights_of(const Node& node) const {
  const bool is_low_bit = node.op == "MatMulNBits" || node.op == "LowBitMatMul";
  const std::size_t index = is_low_bit ? 2 : 1;
  if ((!is_low_bit && !is_product(node)) || node.input(index) == no_value) return {};
  const Value& value = graph_.values[node.inputs[index]];
  return value.constant && is_half(value.type) ? std::optional(index) : std::nullopt;
}

bool Float32Rewriter::rewrite(const Node& node, Description::Lack lacked) {
  // Doubles are converted only for an operator that cannot take them.
  const bool every_float = lacked == Description::Lack::float32;
  if (!every_float && (node.deferred || !helps(node))) return false;
  Node wide = node;
  wide.deferred = false;
  const std::optional<std::size_t> spared = has_compression ? half_weights_of(node) : std::nullopt;
  for (std::size_t index = 0; index < wide.inputs.size(); ++index) {
    ValueId& id = wide.inputs[index];
    if (id != no_value && index != spared && (every_float ? is_other_float : is_half)(graph_.values[id].type))
      id = twin_of(id);
  }
  for (ValueId& id : wide.outputs) {
    if (id != no_value) id = graph_.add_value(graph_.values[id].name);
  }
  if (spared && is_product(node)) wide.parameters = HalfWeights{};
  Description description = describe(wide, operands_of(graph_, wide), environment_);
  if (spared && description.lacks == Description::Lack::float32) {
    wide.inputs[*spared] = twin_of(wide.inputs[*spared]);
    description = describe(wide, operands_of(graph_, wide), environment_);
  }
  auto& [lacks, traits] = description;
  if (lacks != Description::Lack::nothing) return false;
  wide.traits = std::move(traits);
  const std::vector<ValueId> drafts = wide.outputs;
  std::ranges::replace_if(
      wide.outputs, [&](ValueId id) { return id != no_value && graph_.values[id].constant; }, no_value);
  nodes_.push_back(std::move(wide));

  const Operands operands = operands_of(graph_, node);
  for (std::size_t index = 0; index < drafts.size(); ++index) {
    const Value* output = operands.outputs[index];
    if (output == nullptr) continue;
    const DataType computed = graph_.values[drafts[index]].type;
    const DataType type = every_float ? restored_type(node, operands, index, computed) : output->type;
    add_cast(drafts[index], node.outputs[index], type);
    if (computed == DataType::float32 && type != computed) twins_[node.outputs[index]] = drafts[index];
  }
  return true;
}

ValueId Float32Rewriter::twin_of(ValueId id) {
  const auto [entry, is_new] = twins_.try_emplace(id);
  if (!is_new) return entry->second;
  const ValueId twin = entry->second = graph_.add_value(graph_.values[id].name);
  if (graph_.values[id].constant) {
    graph_.values[twin] = graph_.values[id];
    convert_constant(graph_.values[twin], DataType::float32, environment_);
  } else {
    add_cast(id, twin, DataType::float32);
  }
  return twin;
}

void Float32Rewriter::add_cast(ValueId from, ValueId to, DataType type) {
  Node cast = make_node(graph_.values[from].name, "Cast", {from}, to);
  cast.attributes = {{"to", static_cast<std::int64_t>(type)}};
  graph_.values[to].has_shape = false;
  cast.traits = describe(cast, operands_of(graph_, cast), environment_).traits;
  nodes_.push_back(std::move(cast));
}

}  // namespace tilefold
