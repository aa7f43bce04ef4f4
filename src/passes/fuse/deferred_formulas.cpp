// An element-wise node computes the same formula whatever its shapes are, so it can be fused without them.
// It needs only to be sure of its types.
#include <algorithm>

#include "core/build.hpp"
#include "ops/invoke.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

constexpr std::string_view broadcasting = "Add,Div,Max,Min,Mul,Sub,Sum,";
/// Any further input is a parameter.
constexpr std::string_view unary =
    "Abs,Ceil,Clip,Cos,Erf,Exp,Floor,Gelu,HardSigmoid,HardSwish,LeakyRelu,Log,Neg,Pow,Reciprocal,Relu,Round,"
    "Sigmoid,Sin,Sqrt,Tanh,";
/// The first output has the type of the first input.
constexpr std::string_view keeping_type =
    "Compress,Concat,Expand,Flatten,Gather,GatherElements,GatherND,Identity,MatMul,Pad,ReduceMax,ReduceMean,"
    "ReduceMin,ReduceSum,Reshape,Resize,Slice,Softmax,Split,Squeeze,Tile,TopK,Transpose,Unsqueeze,";

class DeferredFormulas {
 public:
  DeferredFormulas(Graph& graph, Environment& environment)
      : graph_(graph), environment_(environment), is_float_(graph.values.size()) {
    for (ValueId id = 0; id < is_float_.size(); ++id)
      is_float_[id] = graph.values[id].type == DataType::float32;
  }

  void visit(Node& node) {
    constexpr int first_numpy_broadcast = 7;
    if (!node.deferred || node.in_tail || !node.domain.empty() || node.opset < first_numpy_broadcast ||
        node.inputs.empty() || node.outputs[0] == no_value)
      return;
    if (node.op == "Cast") {
      is_float_[node.outputs[0]] =
          AttributeReader{node.attributes}.take("to", 0) == static_cast<std::int64_t>(DataType::float32);
    }
    const bool broadcasts = lists(broadcasting, node.op);
    if (!is_float(node.inputs[0]) || !(broadcasts || lists(unary, node.op) || lists(keeping_type, node.op)))
      return;
    is_float_[node.outputs[0]] = true;
    for (const ValueId id : node.outputs) {
      if (node.op == "Split" && id != no_value) is_float_[id] = true;
    }
    const auto suits = [&](ValueId id) { return broadcasts ? is_float(id) : is_parameter(id); };
    if (!lists(keeping_type, node.op) && std::all_of(node.inputs.begin() + 1, node.inputs.end(), suits))
      find_formula(node);
  }

 private:
  [[nodiscard]] bool is_float(ValueId id) const { return id != no_value && is_float_[id]; }
  [[nodiscard]] bool is_parameter(ValueId id) const {
    return id == no_value || (graph_.values[id].constant && graph_.values[id].rank() == 0);
  }

  /// Asks the operator, with a scalar in place of each value whose shape is not known.
  void find_formula(Node& node) {
    Value scalar;
    scalar.set_shape(DataType::float32, {});
    Value output;
    Operands operands = operands_of(graph_, node);
    std::ranges::replace_if(
        operands.inputs, [](const Value* input) { return input != nullptr && !input->has_shape; }, &scalar);
    if (operands.outputs.size() != 1) return;
    operands.outputs = {&output};
    try {
      Traits traits = describe(node, operands, environment_).traits;
      if (!traits.as<kind::Elementwise>()) return;
      node.traits.kind = std::move(traits.kind);
    } catch (const Error&) {
      return;  // it is an error only if the node runs
    }
    adopt_formula(graph_, node);
  }

  Graph& graph_;
  Environment& environment_;
  std::vector<bool> is_float_;
};

}  // namespace

void find_deferred_formulas(Graph& graph, Environment& environment) {
  if (std::ranges::none_of(graph.nodes, &Node::deferred)) return;
  DeferredFormulas formulas(graph, environment);
  for (Node& node : graph.nodes) formulas.visit(node);
}

}  // namespace tilefold
