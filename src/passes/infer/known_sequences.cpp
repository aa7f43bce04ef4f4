#include "passes/infer/known_sequences.hpp"

#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/engines/staging.hpp"
#include "ops/sequence_parts.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"

namespace tilefold {
namespace {

/// Longer sequences are left to run, which bounds the size of a plan.
constexpr std::size_t most_items = 1024;

bool has_one_output(const Node& node) {
  return node.domain.empty() && node.outputs.size() == 1 && node.outputs[0] != no_value;
}

}  // namespace

const KnownSequences::Items* KnownSequences::items_read_by(const Node& node) const {
  const auto found = known_.find(node.input(0));
  return found != known_.end() ? &found->second : nullptr;
}

/// For a node that reads a known sequence. `last` is the largest position allowed, and the default.
std::optional<Index> KnownSequences::position(const Node& node, std::size_t input, Index last) const {
  std::int64_t place = last;
  if (node.input(input) != no_value) {
    const Value& given = graph_.values[node.inputs[input]];
    const bool is_index = given.type == DataType::int64 || given.type == DataType::int32;
    if (!given.constant || !is_index || given.count() != 1) return {};
    place = elements_of<std::int64_t>(*given.constant)[0];
    if (place < 0) place += std::ssize(*items_read_by(node));
  }
  return place >= 0 && place <= last ? std::optional(static_cast<Index>(place)) : std::nullopt;
}

void KnownSequences::note(const Node& node, Items items) {
  const auto fits = [&](ValueId id) {
    return id != no_value && graph_.values[id].has_shape &&
           graph_.values[id].type == graph_.values[items[0]].type;
  };
  if (items.size() <= most_items && std::ranges::all_of(items, fits))
    known_[node.outputs[0]] = std::move(items);
}

std::vector<Node> KnownSequences::follow(const Node& node) {
  if (!has_one_output(node)) return {};
  if (node.op == "SplitToSequence") return split(node);
  if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct") note(node, node.inputs);
  const Items* read = items_read_by(node);
  if (read == nullptr) return {};

  Items items = *read;
  if (node.op == "SequenceInsert") {
    const std::optional<Index> place = position(node, 2, std::ssize(items));
    if (!place) return {};
    items.insert(items.begin() + *place, node.input(1));
  } else if (node.op == "SequenceErase") {
    const std::optional<Index> place = position(node, 1, std::ssize(items) - 1);
    if (!place) return {};
    items.erase(items.begin() + *place);
  } else if (node.op != "Identity" && node.op != "Optional" && node.op != "OptionalGetElement") {
    return {};
  }
  note(node, std::move(items));
  return {};
}

std::vector<Node> KnownSequences::split(const Node& node) {
  const Operands operands = operands_of(graph_, node);
  if (std::ranges::any_of(operands.inputs, [](const Value* input) { return input && !input->has_shape; }))
    return {};
  SequenceParts parts;
  try {
    OpContext op(node, operands, environment_, true);
    parts = read_sequence_parts(op);
    op.check_attributes_read();
  } catch (const NeedsData&) {
    return {};
  } catch (const Error& error) {
    fail(mention(node), ": ", error);
  }
  if (parts.sizes.size() > most_items) return {};

  Items& items = known_[node.outputs[0]];
  if (parts.sizes.empty()) return {};
  std::vector nodes{
      make_node(node.name, "Split", {node.inputs[0], add_list(graph_, node.name, parts.sizes)}, no_value)};
  nodes[0].attributes.push_back({"axis", static_cast<std::int64_t>(parts.axis)});
  nodes[0].outputs.clear();
  const ValueId axes = add_list(graph_, node.name, {static_cast<Index>(parts.axis)});
  while (items.size() < parts.sizes.size()) {
    ValueId item = nodes[0].outputs.emplace_back(graph_.add_value(node.name));
    if (parts.drops_axis) item = add_part(graph_, nodes, node.name, "Squeeze", {item, axes});
    items.push_back(item);
  }
  return nodes;
}

std::vector<Node> KnownSequences::join(const Node& node, const Items& items) {
  AttributeReader attributes{node.attributes};
  const bool stacks = attributes.take("new_axis", 0) != 0;
  Node concat = make_node(node.name, "Concat", items, node.outputs[0]);
  concat.attributes = attributes.rest;
  std::vector<Node> nodes;
  if (stacks) {
    const ValueId axes = add_list(graph_, node.name, {static_cast<Index>(attributes.take("axis", 0))});
    for (ValueId& item : concat.inputs) item = add_part(graph_, nodes, node.name, "Unsqueeze", {item, axes});
  }
  nodes.push_back(std::move(concat));
  return nodes;
}

std::vector<Node> KnownSequences::replacement(const Node& node) {
  const Items* items = has_one_output(node) ? items_read_by(node) : nullptr;
  if (items == nullptr) return {};
  if (node.op == "ConcatFromSequence" && node.inputs.size() == 1 && !items->empty())
    return join(node, *items);
  if (!node.attributes.empty()) return {};

  ValueId result = no_value;
  if (node.op == "SequenceLength" && node.inputs.size() == 1) {
    result = add_constant(graph_, node.name, Tensor::own({}, std::vector<std::int64_t>{std::ssize(*items)}));
  } else if (node.op == "SequenceAt" && node.inputs.size() == 2 && node.inputs[1] != no_value) {
    if (const auto place = position(node, 1, std::ssize(*items) - 1)) result = (*items)[*place];
  }
  if (result == no_value) return {};
  return {make_node(node.name, "Identity", {result}, node.outputs[0])};
}

}  // namespace tilefold
