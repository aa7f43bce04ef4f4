#include "tiny_models.hpp"

#include <protozero/pbf_writer.hpp>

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

std::string tensor_proto(DataType type, const Shape& shape, const std::string& data,
                         const std::string& name) {
  std::string bytes;
  for (const Index size : shape) bytes += field(1, size);
  return bytes + field(2, static_cast<int>(type)) + (name.empty() ? "" : field(8, name)) + field(9, data);
}

}  // namespace tilefold::test
