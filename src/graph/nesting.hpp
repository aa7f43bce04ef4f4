// Graphs within graphs: the bodies of control flow, and of a model's functions.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/function_ref.hpp"
#include "graph/graph.hpp"

namespace tilefold {

/// A graph that is an attribute of a node.
struct Body {
  const Graph* graph = nullptr;
  std::string_view name;
  /// Where its captures begin among the node's inputs.
  std::size_t first_capture = 0;
};

/// Whether it is an If, a Loop or a Scan.
bool is_control_flow(const Node& node);

std::vector<Body> bodies_of(const Node& node);
/// Throws if the node has no such graph.
Body find_body(const Node& node, std::string_view name);

/// Replaces each body with a copy in which captured constants are the body's own. `revise` may then change
/// the copy.
void pass_constants_down(const Graph& graph, Node& node, FunctionRef<void(Graph&)> revise);

/// A copy of a body that takes its captures as further inputs, with the shapes of these arguments.
Graph standing_alone(const Graph& body, std::span<const Tensor> arguments);

/// Adds a body's values to `graph`, and returns nodes that compute the outputs of `call` as the body does.
/// `arguments` are for its inputs and then its captures; those left out count as omitted.
std::vector<Node> inline_body(Graph& graph, const Graph& body, std::span<const ValueId> arguments,
                              const Node& call);

/// A node of ONNX's own operator `op`, at opset 19.
Node make_node(std::string name, std::string op, std::vector<ValueId> inputs, ValueId output);

}  // namespace tilefold
