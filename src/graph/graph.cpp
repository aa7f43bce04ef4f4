#include "graph/graph.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace tilefold {

void Value::set_shape(DataType element_type, const Shape& sizes) {
  require(sizes.size() <= max_rank, ErrorCode::over_limit, "a tensor has ", sizes.size(),
          " axes, and the limit is ", max_rank);
  checked_product({checked_product(sizes), static_cast<Index>(size_of(element_type))});
  View::operator=(planar_view(sizes));
  type = element_type;
  has_shape = true;
}

void Value::set_constant(Tensor tensor) {
  set_shape(tensor.type(), tensor.shape());
  constant = std::move(tensor);
}

ValueId Graph::add_value(std::string name) {
  values.emplace_back().name = std::move(name);
  return values.size() - 1;
}

Links::Links(const Graph& graph) : producer(graph.values.size(), no_node), uses(graph.values.size()) {
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != no_value) ++uses[id];
    }
    for (const ValueId id : graph.nodes[index].outputs) {
      if (id != no_value) producer[id] = index;
    }
  }
  for (const Port& output : graph.outputs) ++uses[output.value];
}

std::string mention(const Node& node) {
  const std::string op = quote(node.op);
  return concat("node ", quote(node.name), " (", op.substr(1, op.size() - 2), ")");
}

std::span<const Port> callers_ports(const std::vector<Port>& ports) {
  return {ports.begin(),
          std::ranges::find_if(ports, [](const Port& port) { return port.role != PortRole::caller; })};
}

void sort_nodes(Graph& graph) {
  enum class State : std::uint8_t { unseen, open, done };
  struct Visit {
    std::size_t node;
    std::size_t next_input;
  };

  const Links links(graph);
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  std::vector<Visit> path;  // on the heap, as a chain may be deeper than the stack
  const auto enter = [&](std::size_t node) {
    if (node == Links::no_node || states[node] == State::done) return;
    if (states[node] == State::open) fail("the graph has a cycle through ", mention(graph.nodes[node]));
    states[node] = State::open;
    path.push_back({node, 0});
  };

  for (std::size_t first = 0; first < graph.nodes.size(); ++first) {
    enter(first);
    while (!path.empty()) {
      Visit& visit = path.back();
      Node& node = graph.nodes[visit.node];
      if (visit.next_input == node.inputs.size()) {
        states[visit.node] = State::done;
        sorted.push_back(std::move(node));
        path.pop_back();
      } else if (const ValueId input = node.inputs[visit.next_input++]; input != no_value) {
        enter(links.producer[input]);
      }
    }
  }
  graph.nodes = std::move(sorted);
}

void remove_dead_nodes(Graph& graph) {
  const auto is_dead = [](const Node& node) {
    return std::ranges::all_of(node.outputs, [](ValueId id) { return id == no_value; });
  };

  std::vector<bool> live(graph.values.size());
  for (const Port& output : graph.outputs) live[output.value] = true;
  for (Node& node : std::views::reverse(graph.nodes)) {
    for (ValueId& id : node.outputs) {
      if (id != no_value && !live[id]) id = no_value;
    }
    if (is_dead(node)) continue;
    for (const ValueId id : node.inputs) {
      if (id != no_value) live[id] = true;
    }
  }
  std::erase_if(graph.nodes, is_dead);
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (!live[id]) graph.values[id].constant.reset();
  }
}

}  // namespace tilefold
