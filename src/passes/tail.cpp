// A graph's *tail* is what follows a shape that depends on data, if that holds a convolution or a product.
// Those repay a plan of their own. Lighter nodes, such as a detector's post-processing, do not: their shapes
// change with every run, and planning would take longer than running them one by one.
#include <algorithm>
#include <ranges>

#include "core/build.hpp"
#include "graph/nesting.hpp"
#include "graph/randomness.hpp"
#include "ops/invoke.hpp"
#include "passes/passes.hpp"
#include "passes/weights.hpp"

namespace tilefold {
namespace {

/// A tail may have a tail, whose plan copies all its nodes again. The limit bounds that work, and the stack.
constexpr int deepest_tail = 32;

bool repays_planning(const Node& node) {
  return lists(
      "Attention,AveragePool,Conv,ConvInteger,ConvTranspose,DeformConv,Einsum,GRU,Gemm,"
      "GroupQueryAttention,LSTM,LowBitMatMul,MatMul,MatMulInteger,MatMulNBits,MaxPool,"
      "MultiHeadAttention,RNN,",
      node.op);
}

bool may_draw(const Node& node) {
  const auto draws_inside = [](const Body& body) { return std::ranges::any_of(body.graph->nodes, may_draw); };
  return may_be_random(node) || std::ranges::any_of(bodies_of(node), draws_inside);
}

bool reads_any(const Node& node, const std::vector<bool>& marked) {
  return std::ranges::any_of(node.inputs, [&](ValueId id) { return id != no_value && marked[id]; });
}

void mark(const std::vector<ValueId>& ids, std::vector<bool>& marked) {
  for (const ValueId id : ids) {
    if (id != no_value) marked[id] = true;
  }
}

/// `infer_shapes` left these weights quantized, in case the plan of a tail could use them so.
void dequantize_outside_tail(Graph& graph, const std::vector<bool>& weights, Environment& environment) {
  for (Node& node : graph.nodes) {
    if (!node.in_tail && dequantizes_weights(graph, node, weights) &&
        evaluate(node, operands_of(graph, node), environment))
      node.outputs.clear();
  }
  remove_dead_nodes(graph);
}

}  // namespace

void find_tail(Graph& graph, Environment& environment) {
  // An input of unknown shape starts no tail, or the plan of a tail could pass all its nodes on to the next.
  std::vector<bool> is_open(graph.values.size());
  for (ValueId id = 0; id < is_open.size(); ++id) is_open[id] = !graph.values[id].has_shape;
  for (const Port& input : graph.inputs) is_open[input.value] = false;
  const std::vector<bool> weights = find_weights(graph);

  std::vector<bool> read_before_tail(graph.values.size());
  bool draws_later = false;  // outside the tail; random nodes share a stream, and so must keep their order
  bool repays = false;
  for (Node& node : std::views::reverse(graph.nodes)) {
    const auto needed = [&](ValueId id) { return id != no_value && read_before_tail[id]; };
    const auto is_planned = [&](ValueId id) { return id != no_value && !is_open[id]; };
    const bool waits = dequantizes_weights(graph, node, weights) ||
                       (reads_any(node, is_open) && std::ranges::none_of(node.outputs, is_planned));
    node.in_tail = waits && std::ranges::none_of(node.outputs, needed) && !(draws_later && may_draw(node));
    draws_later = draws_later || (!node.in_tail && may_draw(node));
    if (!node.in_tail) mark(node.inputs, read_before_tail);
    repays = repays || (node.in_tail && repays_planning(node));
  }

  for (Node& node : graph.nodes) node.in_tail = node.in_tail && repays && graph.tail_depth < deepest_tail;
  dequantize_outside_tail(graph, weights, environment);
}

void put_tail_last(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, &Node::in_tail)) return;
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  for (const bool in_tail : {false, true}) {
    for (Node& node : nodes) {
      if (node.in_tail == in_tail) graph.nodes.push_back(std::exchange(node, {}));
    }
  }
}

}  // namespace tilefold
