#include "runtime/state/binding.hpp"

#include <algorithm>
#include <utility>

#include "core/build.hpp"
#include "core/error.hpp"
#include "graph/containers.hpp"
#include "graph/custom_nodes.hpp"
#include "graph/nesting.hpp"
#include "passes/decomposition.hpp"
#include "runtime/loaded_model.hpp"

namespace tilefold {
namespace {

std::vector<Port>::iterator find_unbound(std::vector<Port>& ports, const std::string& name,
                                         const char* kind) {
  const auto port = std::ranges::find(ports, name, &Port::name);
  require(port != ports.end(), ErrorCode::invalid_argument, "the model has no ", kind, " ", quote(name));
  require(port->role == PortRole::caller, ErrorCode::invalid_argument, kind, " ", quote(name),
          " is bound twice");
  require(!is_container(port->type), ErrorCode::invalid_argument, kind, " ", quote(name), " is no tensor");
  return port;
}

Port& move_last(std::vector<Port>& ports, const std::string& name, const char* kind, PortRole role) {
  const auto found = find_unbound(ports, name, kind);
  Port port = std::move(*found);
  ports.erase(found);
  port.role = role;
  return ports.emplace_back(std::move(port));
}

void bind(Graph& graph, const StateBinding& binding, PortRole role) {
  move_last(graph.outputs, binding.output, "output", role);
  Port& input = move_last(graph.inputs, binding.input, "input", role);
  Shape shape = binding.shape.empty() ? input.shape.value_or(Shape{}) : binding.shape;
  require(input.shape || !shape.empty(), ErrorCode::invalid_argument, "input ", quote(input.name),
          " declares no shape, so its binding must give one");
  require(binding.axis >= -1 && binding.axis < std::ssize(shape), ErrorCode::invalid_argument, "input ",
          quote(input.name), " has no axis ", binding.axis);
  if (role == PortRole::cache) {
    input.axis = static_cast<std::uint8_t>(binding.axis);
    shape[input.axis] = 0;
  }
  if (!binding.shape.empty()) check_shape(input, shape);
  if (role == PortRole::cache) shape[input.axis] = -1;
  require(declares(input, shape), ErrorCode::invalid_argument, "input ", quote(input.name),
          " cannot grow along axis ", binding.axis, ", whose size is fixed");
  input.shape = std::move(shape);
  // A sliding cache has a fixed size. One that grows gives the same results, as the node keeps its window.
  for (Node& node : graph.nodes) {
    if (role != PortRole::cache || node.op != "GroupQueryAttention" || node.input(3) != input.value) continue;
    const auto slides = std::ranges::find(node.attributes, "sliding_window_cache", &Attribute::name);
    if (slides != node.attributes.end()) slides->value = std::int64_t{0};
  }
}

/// Whether each position of the node's output is made from the same position of its first input alone.
bool keeps_positions(const Graph& graph, const Node& node) {
  const auto is_row = [&](ValueId id) { return graph.values[id].constant && graph.values[id].rank() <= 1; };
  return lists("Add,Cast,Div,Identity,Mul,Sub,Tanh,", node.op) && !node.inputs.empty() &&
         std::ranges::count(node.inputs, no_value) == 0 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_row);
}

bool is_projection(const Graph& graph, const Node& node) {
  return lists("LowBitMatMul,MatMul,MatMulNBits,", node.op) && node.input(0) != no_value &&
         node.input(1) != no_value && graph.values[node.inputs[1]].constant &&
         (node.op != "MatMul" || graph.values[node.inputs[1]].rank() == 2);
}

void keep_last_position(Graph& graph, Port& output) {
  const Links links(graph);
  ValueId* cut = &output.value;
  for (ValueId id = *cut; links.uses[id] == 1 && links.producer[id] != Links::no_node;) {
    Node& node = graph.nodes[links.producer[id]];
    if (custom_operator_of(node) != nullptr) break;
    if (is_projection(graph, node)) cut = node.inputs.data();
    if (!keeps_positions(graph, node)) break;
    id = node.inputs[0];
  }
  std::vector<ValueId> inputs{*cut};
  for (const Index start_end_axis : {Index{-1}, max_size, Index{1}})
    inputs.push_back(add_list(graph, output.name, {start_end_axis}));
  const ValueId last = *cut = graph.add_value(concat("last of ", graph.values[*cut].name));
  graph.nodes.push_back(make_node(graph.values[last].name, "Slice", std::move(inputs), last));
  sort_nodes(graph);
  if (output.shape) (*output.shape)[1] = 1;
  if (output.axis_names.size() > 1) output.axis_names[1].clear();
}

}  // namespace

void bind_state(Graph& graph, const LoadOptions& options) {
  for (const PortRole role : {PortRole::state, PortRole::cache}) {
    for (const StateBinding& binding : options.state) {
      if ((binding.axis == -1) == (role == PortRole::state)) bind(graph, binding, role);
    }
  }
  if (options.attention_mask.empty()) return;
  require(!graph.inputs.empty() && graph.inputs.back().role == PortRole::cache, ErrorCode::invalid_argument,
          "the session can fill ", quote(options.attention_mask), " only beside a key-value cache");
  move_last(graph.inputs, options.attention_mask, "input", PortRole::mask);
  require(graph.inputs[0].role == PortRole::caller, ErrorCode::invalid_argument,
          "the model has no input left whose positions ", quote(options.attention_mask), " could count");
}

void keep_last_positions(Graph& graph, const std::vector<std::string>& outputs) {
  for (const std::string& name : outputs) {
    Port& output = *find_unbound(graph.outputs, name, "output");
    require(!output.shape || output.shape->size() == 3, ErrorCode::invalid_argument, "output ", quote(name),
            " must be [batch, positions, features] to have a last position");
    keep_last_position(graph, output);
  }
}

}  // namespace tilefold
