// Each quantized operator is defined as a float one between DequantizeLinear and QuantizeLinear. Spelling
// that out leaves the later passes one form to turn into integer arithmetic.
#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/quantized.hpp"
#include "ops/registry.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

class QuantizedParts {
 public:
  QuantizedParts(Graph& graph, Node whole) : graph_(graph), whole_(std::move(whole)) {}

  void write() {
    const std::string& op = whole_.op;
    if (op == "QuantizeLinear" || op == "DequantizeLinear") {
      add_main(op, whole_.inputs);
    } else if (op == "DynamicQuantizeMatMul" || op == "MatMulIntegerToFloat") {
      write_dynamic_product();
    } else if (op == "QGemm") {
      write_gemm();
    } else {
      write_linear(op.substr(std::string_view("QLinear").size()));
    }
    graph_.nodes.back().outputs = whole_.outputs;
  }

 private:
  [[nodiscard]] ValueId input(std::size_t index) const {
    return index < whole_.inputs.size() ? whole_.inputs[index] : no_value;
  }

  ValueId add(const std::string& op, std::vector<ValueId> inputs, std::vector<Attribute> attributes = {}) {
    Node& node = graph_.nodes.emplace_back(
        make_node(whole_.name, op, std::move(inputs), graph_.add_value(whole_.name)));
    node.attributes = std::move(attributes);
    return node.outputs[0];
  }

  /// The part that takes the attributes.
  ValueId add_main(const std::string& op, std::vector<ValueId> inputs) {
    return add(op, std::move(inputs), whole_.attributes);
  }

  ValueId as_float(ValueId id) {
    return add("Cast", {id}, {{"to", static_cast<std::int64_t>(DataType::float32)}});
  }

  /// Since opset 21, scales may be floats of 16 bits.
  ValueId scale(std::size_t index) { return whole_.opset >= 21 ? as_float(input(index)) : input(index); }

  /// Of the three inputs from `first` on.
  ValueId dequantized(std::size_t first, std::int64_t axis = 1) {
    return add("DequantizeLinear", {input(first), scale(first + 1), input(first + 2)}, {{"axis", axis}});
  }

  /// A layer's int32 bias counts in units of the product of its two scales.
  ValueId bias(std::size_t index) {
    return input(index) == no_value ? no_value
                                    : add("Mul", {as_float(input(index)), add("Mul", {scale(1), scale(4)})});
  }

  /// By the two inputs from `first` on. Without a zero point, the type is that of input `like`.
  void quantize(ValueId id, std::size_t first, std::size_t like = 0) {
    ValueId zero = input(first + 1);
    if (zero == no_value) {
      zero = graph_.add_value(whole_.name);
      graph_.values[zero].set_constant(Tensor::own({}, std::vector{0.0F}));
      zero = add("CastLike", {zero, input(like)});
    }
    add("QuantizeLinear", {id, scale(first), zero});
  }

  template <class T>
  [[nodiscard]] T attribute(std::string_view name, T otherwise) const {
    const auto found = std::ranges::find(whole_.attributes, name, &Attribute::name);
    const T* value = found != whole_.attributes.end() ? std::get_if<T>(&found->value) : nullptr;
    return value != nullptr ? *value : otherwise;
  }

  void drop(std::string_view name) {
    std::erase_if(whole_.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }

  void write_linear(const std::string& op) {
    if (op == "Conv") return quantize(add_main(op, {dequantized(0), dequantized(3, 0), bias(8)}), 6);
    if (op == "MatMul") return quantize(add_main(op, {dequantized(0, -2), dequantized(3, -1)}), 6);
    if (op == "Add" || op == "Mul") return quantize(add_main(op, {dequantized(0), dequantized(3)}), 6);
    if (op == "Where") return quantize(add_main(op, {input(0), dequantized(1), dequantized(4)}), 7, 1);
    if (op == "Concat") {
      std::vector<ValueId> parts;
      for (std::size_t first = 2; first < whole_.inputs.size(); first += 3)
        parts.push_back(dequantized(first));
      return quantize(add_main(op, std::move(parts)), 0, 2);
    }
    // Any other value stays, for the operator to refuse.
    if (attribute<std::int64_t>("channels_last", 1) == 0) drop("channels_last");
    const auto opset = attribute<std::int64_t>("opset", 19);
    drop("opset");
    if (op == "Softmax" && std::ranges::count(whole_.attributes, "axis", &Attribute::name) == 0)
      whole_.attributes.push_back({"axis", std::int64_t{-1}});
    const ValueId result = add_main(op, {dequantized(0)});
    graph_.nodes.back().opset = opset;
    quantize(result, 3);
  }

  void write_gemm() {
    whole_.attributes.push_back({"beta", attribute("alpha", 1.0F)});
    const std::int64_t columns = attribute<std::int64_t>("transB", 0) != 0 ? 0 : 1;
    const ValueId result = add_main("Gemm", {dequantized(0), dequantized(3, columns), bias(6)});
    if (input(7) != no_value) quantize(result, 7);
  }

  void write_dynamic_product() {
    // A, B, their scales, their zero points, and a bias.
    std::vector<ValueId> operands = whole_.inputs;
    if (whole_.op == "DynamicQuantizeMatMul") {
      const ValueId a = add("DynamicQuantizeLinear", {input(0)});
      std::vector<ValueId>& outputs = graph_.nodes.back().outputs;
      outputs.insert(outputs.end(), {graph_.add_value(whole_.name), graph_.add_value(whole_.name)});
      operands = {a, input(1), outputs[1], input(2), outputs[2], input(3), input(4)};
    }
    operands.resize(7, no_value);
    const ValueId scales = add("Mul", {operands[2], operands[3]});
    const ValueId sums = add_main("MatMulInteger", {operands[0], operands[1], operands[4], operands[5]});
    const ValueId product = add("Mul", {as_float(sums), scales});
    if (operands[6] != no_value) add("Add", {product, operands[6]});
  }

  Graph& graph_;
  Node whole_;
};

}  // namespace

void unfuse_quantized(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const Definition* definition = find_definition(node);
    // A node that is malformed stays, for its operator to report.
    if (definition != nullptr && definition->function == ops::taken_apart && node.outputs.size() == 1 &&
        definition->inputs.contains(std::ssize(node.inputs)) && bodies_of(node).empty()) {
      QuantizedParts(graph, std::move(node)).write();
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tilefold
