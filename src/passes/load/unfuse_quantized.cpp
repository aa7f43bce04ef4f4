// Each quantized operator is defined as a float one between DequantizeLinear and QuantizeLinear. Writing
// it so leaves the later passes one form to turn into integer arithmetic.
#include <algorithm>
#include <utility>

#include "graph/nesting.hpp"
#include "ops/registry.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

class QuantizedParts : public Decomposition {
 public:
  using Decomposition::Decomposition;

  void write() {
    const std::string& op = whole_.op;
    if (op == "QuantizeLinear" || op == "DequantizeLinear") {
      add_main(op, whole_.inputs);
    } else if (op == "DynamicQuantizeMatMul" || op == "MatMulIntegerToFloat") {
      write_dynamic_product();
    } else if (op == "QGemm") {
      write_gemm();
    } else if (op == "DynamicQuantizeLSTM") {
      write_lstm();
    } else {
      write_linear(op.substr(std::string_view("QLinear").size()));
    }
    graph_.nodes.back().outputs = whole_.outputs;
  }

 private:
  /// The part that takes the attributes.
  ValueId add_main(const std::string& op, std::vector<ValueId> inputs) {
    return add_part(graph_, graph_.nodes, whole_.name, op.c_str(), std::move(inputs), whole_.attributes);
  }

  /// A checked float32 scale. It must be one number, unless it scales the tensor `of`.
  ValueId scale(std::size_t index, ValueId of = no_value) {
    const ValueId id = add("Scale", {input(index), of});
    graph_.nodes.back().internal = true;
    return id;
  }

  ValueId scale_product(ValueId a, ValueId b) {
    const ValueId id = add("ScaleProduct", {a, b});
    graph_.nodes.back().internal = true;
    graph_.nodes.back().label = "Mul";
    return id;
  }

  /// As far as the file tells; otherwise 0.
  [[nodiscard]] std::size_t declared_rank(ValueId id) const {
    if (id != no_value && graph_.values[id].constant) return graph_.values[id].rank();
    const auto port = std::ranges::find(graph_.inputs, id, &Port::value);
    return port != graph_.inputs.end() && port->shape ? port->shape->size() : 0;
  }

  /// The inputs from `first` on are the data, its one scale and its zero point.
  ValueId dequantized(std::size_t first) {
    return add("DequantizeLinear", {input(first), scale(first + 1), input(first + 2)});
  }

  /// The same where the scale, the zero point or both may vary along an axis.
  ValueId dequantized(std::size_t first, std::int64_t axis) {
    const auto repeated = [&](ValueId id, ValueId like) {
      const auto count = [&](ValueId of) {
        return of != no_value && graph_.values[of].constant ? graph_.values[of].count() : 0;
      };
      return count(id) == 1 && count(like) > 1 ? add("Expand", {id, add("Shape", {like})}) : id;
    };
    const ValueId scales = input(first + 1);
    const ValueId zeros = input(first + 2);
    // Each matrix of a stack has scales of its own, which DequantizeLinear cannot express.
    if (whole_.op == "QLinearMatMul" && declared_rank(scales) > 1) {
      const ValueId levels = as_float(input(first));
      return scale_product(zeros != no_value ? add("Sub", {levels, as_float(zeros)}) : levels,
                           scale(first + 1, input(first)));
    }
    return add("DequantizeLinear", {input(first), as_float(repeated(scales, zeros)), repeated(zeros, scales)},
               {{"axis", axis}});
  }

  /// A layer's int32 bias counts in units of the product of its two scales.
  ValueId bias(std::size_t index) {
    return input(index) == no_value
               ? no_value
               : scale_product(as_float(input(index)), scale_product(as_float(input(1)), as_float(input(4))));
  }

  /// Input `first` is the scale, and the next the zero point. Without that, the type is input `like`'s.
  void quantize(ValueId id, std::size_t first, std::size_t like = 0) {
    ValueId zero = input(first + 1);
    if (zero == no_value) zero = add("CastLike", {constant(Tensor::own({}, std::vector{0.0F})), input(like)});
    add("QuantizeLinear", {id, scale(first), zero});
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
    AttributeReader attributes{whole_.attributes};
    const std::int64_t opset = attributes.take("opset", 19);
    // Any other value stays, for the operator to refuse.
    const bool is_planar = attributes.take("channels_last", 1) == 0;
    std::erase_if(whole_.attributes, [&](const Attribute& attribute) {
      return attribute.name == "opset" || (is_planar && attribute.name == "channels_last");
    });
    if (op == "Softmax" && std::ranges::count(whole_.attributes, "axis", &Attribute::name) == 0)
      whole_.attributes.push_back({"axis", std::int64_t{-1}});
    const ValueId result = add_main(op, {dequantized(0)});
    graph_.nodes.back().opset = opset;
    quantize(result, 3);
  }

  void write_gemm() {
    AttributeReader attributes{whole_.attributes};
    whole_.attributes.push_back({"beta", attributes.take<float>("alpha", 1)});
    const std::int64_t columns = attributes.take("transB", 0) != 0 ? 0 : 1;
    const ValueId result = add_main("Gemm", {dequantized(0), dequantized(3, columns), bias(6)});
    if (input(7) != no_value) quantize(result, 7);
  }

  void write_dynamic_product() {
    // A, B, their scales, their zero points, and a bias.
    std::vector<ValueId> operands;
    if (whole_.op == "DynamicQuantizeMatMul") {
      const ValueId a = add("DynamicQuantizeLinear", {input(0)});
      std::vector<ValueId>& outputs = graph_.nodes.back().outputs;
      outputs.insert(outputs.end(), {graph_.add_value(whole_.name), graph_.add_value(whole_.name)});
      operands = {a, input(1), outputs[1], no_value, outputs[2], input(3), input(4)};
      operands[3] = scale(2, input(1));
    } else {
      operands = {input(0), input(1), scale(2, input(0)), scale(3, input(1)), input(4), input(5), input(6)};
    }
    const ValueId scales = scale_product(operands[2], operands[3]);
    const ValueId sums = add_main("MatMulInteger", {operands[0], operands[1], operands[4], operands[5]});
    const ValueId product = add("Mul", {as_float(sums), scales});
    const ValueId result = operands[6] != no_value ? add("Add", {product, as_float(operands[6])}) : product;
    const ValueId given_scale = input(whole_.op == "DynamicQuantizeMatMul" ? 2 : 3);
    if (given_scale != no_value && graph_.values[given_scale].type == DataType::float16)
      cast(result, DataType::float16);
  }

  /// Only the weights are quantized, so this is closer to the float model than ONNX Runtime's is.
  void write_lstm() {
    const ValueId by_direction = list({0, 1, -1});
    const auto spread = [&](ValueId id) { return add("Reshape", {id, by_direction}); };
    const auto weights = [&](std::size_t index, std::size_t scales) {
      const ValueId levels = add("Sub", {as_float(input(index)), spread(as_float(input(scales + 1)))});
      return add("Transpose", {add("Mul", {levels, spread(scale(scales, input(index)))})},
                 {{"perm", std::vector<std::int64_t>{0, 2, 1}}});
    };
    add_main("LSTM",
             {input(0), weights(1, 8), weights(2, 10), input(3), input(4), input(5), input(6), input(7)});
  }
};

}  // namespace

void unfuse_quantized(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const Definition* definition = find_definition(node);
    // A node that is malformed stays, for its operator to report.
    const bool outputs_fit = node.outputs.size() == 1 || node.op == "DynamicQuantizeLSTM";
    if (definition != nullptr && definition->function == ops::rewritten_at_load &&
        !node.op.starts_with("Fused") && outputs_fit &&
        definition->inputs.contains(std::ssize(node.inputs)) && bodies_of(node).empty()) {
      QuantizedParts(graph, std::move(node)).write();
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tilefold
