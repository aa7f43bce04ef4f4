#include "tiny_models.hpp"

#include <random>

#include <protozero/pbf_writer.hpp>

#include <tilefold/tensor.hpp>

namespace tilefold::test {
namespace {

// The field numbers are those of onnx.proto.
std::string field(unsigned number, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_string(number, content);
  return bytes;
}

std::string field(unsigned number, std::int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(number, value);
  return bytes;
}

std::string value_info(const Port& port) {
  std::string type = field(1, static_cast<int>(port.type));
  if (port.shape) {
    std::string axes;
    for (const Index size : *port.shape) axes += field(1, size < 0 ? std::string() : field(1, size));
    type += field(2, axes);
  }
  return field(1, port.name) + field(2, field(1, type));
}

std::string node_of(const std::string& op, const std::vector<std::string>& inputs, const std::string& output,
                    const std::string& attribute = "", const Shape& integers = {}) {
  std::string operands, values;
  for (const std::string& input : inputs) operands += field(1, input);
  for (const Index integer : integers) values += field(8, integer);
  return field(1, operands + field(2, output) + field(4, op) +
                      (attribute.empty() ? "" : field(5, field(1, attribute) + values)));
}

template <class T>
std::string stored_as(const std::string& name, const Shape& shape, const std::vector<T>& values) {
  const std::string data(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return field(5, tensor_proto(data_type_of<T>, shape, data, name));
}

/// From "x" to "y".
std::string model_of(const Shape& input, const std::string& body) {
  const std::string graph =
      field(11, value_info({"x", DataType::float32, input})) + body + field(12, field(1, "y"));
  return field(1, 8) + field(7, graph) + field(8, field(2, 17));
}

}  // namespace

std::string tiny_model(const std::vector<Port>& inputs, const std::vector<TinyNode>& nodes,
                       const std::vector<std::string>& stored) {
  std::string graph, operands;
  for (const std::string& tensor : stored) graph += field(5, tensor);
  for (const Port& input : inputs) {
    graph += field(11, value_info(input));
    operands += field(1, input.name);
  }
  for (const auto& [op, output] : nodes) {
    graph += field(1, operands + field(2, output.name) + field(3, output.name) + field(4, op));
    graph += field(12, value_info(output));
  }
  constexpr int ir_version = 8, opset = 17;
  return field(1, ir_version) + field(7, graph) + field(8, field(2, opset));
}

std::string identity_model(DataType type, const std::optional<Shape>& shape) {
  return tiny_model({{"x", type, shape}}, {{"Identity", {"y", type, shape}}});
}

std::string branching_model() {
  const auto node = [](const std::string& op, const std::string& input, const std::string& output,
                       const std::string& more = "") {
    return field(1, field(1, input) + more + field(2, output) + field(4, op));
  };
  const auto attribute = [](const std::string& name, const std::string& value) {
    return field(5, field(1, name) + value);
  };
  const std::string axes =
      field(1, field(2, "batch")) + field(1, field(1, 1)) + field(1, field(1, 2)) + field(1, field(1, 2));
  const std::string yes = node("Conv", "inner", "a", field(1, "w")) + field(12, field(1, "a"));
  const std::string no = node("Concat", "inner", "b", field(1, "inner") + attribute("axis", field(3, 1))) +
                         field(12, field(1, "b"));
  const std::string graph =
      field(5, tensor_proto(DataType::float32, {1, 1, 1, 1}, std::string("\0\0\0\x40", 4), "w")) +
      field(11, field(1, "x") + field(2, field(1, field(1, 1) + field(2, axes)))) +
      node("Conv", "x", "inner", field(1, "w")) + node("ReduceL1", "x", "sum") +
      node("Cast", "sum", "any", attribute("to", field(3, static_cast<int>(DataType::boolean)))) +
      node("If", "any", "y",
           attribute("then_branch", field(6, yes)) + attribute("else_branch", field(6, no))) +
      field(12, field(1, "y"));
  return field(1, 8) + field(2, "maker\x1b[2J") + field(7, graph) + field(8, field(2, 17)) +
         field(14, field(1, "key\n") + field(2, "value\xff"));
}

std::string filter_model(Index side) {
  std::mt19937 random(1);
  const auto layer = [&](const std::string& input, Index inputs, const std::string& output, Index outputs) {
    std::vector<float> weights(static_cast<std::size_t>(outputs * inputs * 9));
    for (float& weight : weights) weight = static_cast<float>(random() % 1000) / 3000 - 0.1F;
    return stored_as("w" + output, {outputs, inputs, 3, 3}, weights) +
           node_of("Conv", {input, "w" + output}, output, "pads", {1, 1, 1, 1});
  };
  std::string body = layer("x", 1, "a", 32);
  body += layer("a", 32, "b", 32);
  return model_of({1, 1, side, side}, body + layer("b", 32, "y", 1));
}

std::string detector_model(const Shape& output, Index cell, const std::vector<int>& channels,
                           const std::vector<float>& offsets) {
  std::vector<float> weights;
  for (const int chosen : channels) {
    for (int channel = 0; channel < 3; ++channel) {
      weights.insert(weights.end(), static_cast<std::size_t>(cell * cell),
                     channel == chosen ? 1 / static_cast<float>(cell * cell) : 0);
    }
  }
  return model_of(
      {1, 3, 32, 32},
      stored_as("w", {output[1], 3, cell, cell}, weights) + stored_as("offsets", output, offsets) +
          stored_as("shape", {std::ssize(output)}, std::vector<std::int64_t>(output.begin(), output.end())) +
          node_of("Conv", {"x", "w"}, "means", "strides", {cell, cell}) +
          node_of("Reshape", {"means", "shape"}, "rows") + node_of("Add", {"rows", "offsets"}, "y"));
}

std::string tensor_proto(DataType type, const Shape& shape, const std::string& data,
                         const std::string& name) {
  std::string bytes;
  for (const Index size : shape) bytes += field(1, size);
  return bytes + field(2, static_cast<int>(type)) + (name.empty() ? "" : field(8, name)) + field(9, data);
}

}  // namespace tilefold::test
