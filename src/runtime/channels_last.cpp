#include "runtime/channels_last.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "graph/nesting.hpp"

namespace tilefold {
namespace {

/// Gives the port a new value and its shape with the channels last. Returns the node that joins the values.
Node transpose_port(Graph& graph, Port& port, bool is_input) {
  if (!port.shape || port.shape->size() < 3)
    fail(ErrorCode::invalid_argument, quote(port.name),
         " cannot be channels-last, as it does not declare three axes or more");
  Shape& shape = *port.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  if (auto& names = port.axis_names; !names.empty())
    std::rotate(names.begin() + 1, names.begin() + 2, names.end());

  std::vector<std::int64_t> axes(shape.size());
  const AxisOrder order = channels_last_order(shape.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    axes[is_input ? order[axis] : axis] = static_cast<std::int64_t>(is_input ? axis : order[axis]);
  }
  const ValueId inner = std::exchange(port.value, graph.add_value(port.name));
  Node node =
      make_node(port.name, "Transpose", {is_input ? port.value : inner}, is_input ? inner : port.value);
  node.attributes.push_back({"perm", std::move(axes)});
  return node;
}

}  // namespace

void expose_channels_last(Graph& graph, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto lists = [&](const std::vector<Port>& ports) {
      return std::ranges::find(ports, name, &Port::name) != ports.end();
    };
    if (!lists(graph.inputs) && !lists(graph.outputs))
      fail(ErrorCode::invalid_argument, "the model has no input or output ", quote(name));
  }
  const auto is_named = [&](const Port& port) { return std::ranges::find(names, port.name) != names.end(); };
  for (Port& input : graph.inputs) {
    if (is_named(input)) graph.nodes.insert(graph.nodes.begin(), transpose_port(graph, input, true));
  }
  for (Port& output : graph.outputs) {
    if (is_named(output)) graph.nodes.push_back(transpose_port(graph, output, false));
  }
}

}  // namespace tilefold
