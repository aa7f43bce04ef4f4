#include "ops/control/control.hpp"

#include <utility>

#include "core/build.hpp"
#include "graph/containers.hpp"
#include "ops/control/sequence.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"

namespace tilefold {
namespace {

Tensor blank(const Value* value) {
  return value != nullptr && value->has_shape ? Tensor(value->type, value->shape, {}) : Tensor();
}

}  // namespace

std::vector<Tensor> blank_inputs(const Graph& graph, const Node& node) {
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(blank(id == no_value ? nullptr : &graph.values[id]));
  return inputs;
}

std::unique_ptr<ControlFlow> make_control_flow(const Node& node, Environment& environment) {
  const Operands none;
  OpContext op(node, none, environment, true);
  try {
    if (keeps("Loop") && node.op == "Loop") return ops::make_loop(op);
    if (keeps("Scan") && node.op == "Scan") return ops::make_scan(op);
    return ops::make_branch(op);
  } catch (const Error& error) {
    fail(mention(node), ": ", error);
  }
}

namespace ops {

Body read_body(OpContext& op, std::string_view name, std::size_t inputs, std::size_t least_outputs) {
  op.ignore(name);
  const Body body = find_body(op.node(), name);
  require(body.graph->inputs.size() == inputs, "graph '", name, "' takes ", body.graph->inputs.size(),
          " inputs, but is given ", inputs);
  require(body.graph->outputs.size() >= least_outputs, "graph '", name, "' has ", body.graph->outputs.size(),
          " outputs, but needs ", least_outputs);
  return body;
}

Bodies& bodies(const OpContext& op) {
  if (op.environment().bodies == nullptr) throw NeedsData();
  return *op.environment().bodies;
}

std::vector<Tensor> blank_inputs(const OpContext& op) {
  std::vector<Tensor> inputs;
  inputs.reserve(op.input_count());
  for (std::size_t index = 0; index < op.input_count(); ++index)
    inputs.push_back(blank(op.has_input(index) ? &op.input(index) : nullptr));
  return inputs;
}

std::optional<std::vector<Value>> infer_outputs(const OpContext& op, Graph body) {
  try {
    bodies(op).infer(body, op.environment());
  } catch (const Error&) {
    return {};
  }
  std::vector<Value> outputs;
  outputs.reserve(body.outputs.size());
  for (const Port& output : body.outputs) outputs.push_back(body.values[output.value]);
  return outputs;
}

bool truth_of(const Tensor& condition) {
  require(!is_container(condition.type()), "the condition must be a tensor");
  require(condition.type() == DataType::boolean && condition.bytes().size() == 1,
          "the condition must be one bool, not ", condition.type(), " ", condition.shape());
  return condition.bytes()[0] != std::byte{};
}

Kernel sequence_map(OpContext& op) {
  const std::size_t count = own_inputs(op.node());
  const Body body = read_body(op, "body", count, op.output_count());
  const Index length = Sequence(op, 0).size();
  std::vector<Tensor> arguments;
  std::vector<std::pair<std::size_t, Sequence>> sources;
  for (std::size_t index = 0; index < count; ++index) {
    if (arguments.emplace_back(op.any_constant(index)).type() != sequence_type) continue;
    const Index size = sources.emplace_back(index, Sequence(op, index)).second.size();
    require(size == length, "its sequences have lengths ", length, " and ", size);
  }
  for (std::size_t index = 0; index < body.graph->captures.size(); ++index)
    arguments.push_back(op.any_constant(body.first_capture + index));

  std::vector<Sequence> outputs(op.output_count(), Sequence(DataType::undefined));
  for (Index position = 0; position < length; ++position) {
    for (const auto& [index, source] : sources) arguments[index] = source[position];
    const std::span<const Tensor> results = bodies(op).run(body, arguments);
    for (std::size_t index = 0; index < outputs.size(); ++index) outputs[index].append(results[index]);
  }
  for (std::size_t index = 0; index < outputs.size(); ++index)
    op.set_constant(outputs[index].as_tensor(), index);
  return {};
}

}  // namespace ops
}  // namespace tilefold
