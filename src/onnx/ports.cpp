#include "onnx/ports.hpp"

#include "core/error.hpp"
#include "onnx/tensor_reader.hpp"

namespace tilefold {
namespace {

void read_declared_shape(Message message, Port& port) {
  Shape shape;
  std::vector<std::string> names;
  while (message.next(1, protozero::pbf_wire_type::length_delimited)) {
    const Message axis = message.get_message();
    const std::int64_t size = find_integer(axis, 1).value_or(-1);
    names.emplace_back(size < 0 ? find_text(axis, 2) : "");
    shape.push_back(size < 0 ? -1 : read_size(size));
  }
  require(shape.size() <= max_rank, "it has ", shape.size(), " axes, and the limit is ", max_rank);
  port.shape = std::move(shape);
  port.axis_names = std::move(names);
}

/// A sequence of maps is not one: ZipMap, which makes it, gives a plain tensor here.
bool is_sequence_of_tensors(Message type) {
  const std::optional<Message> sequence = find_message(type, 4);
  const std::optional<Message> item = sequence ? find_message(*sequence, 1) : std::nullopt;
  return item && find_message(*item, 1);
}

}  // namespace

DeclaredPort read_port(Message message) {
  Port port;
  port.name = find_text(message, 1);
  const std::optional<Message> type = find_message(message, 2);
  if (!type) return {port};
  try {
    require(!is_sequence_of_tensors(*type), "sequences are supported only inside a graph");
    if (const std::optional<Message> tensor = find_message(*type, 1)) {
      if (const auto shape = find_message(*tensor, 2)) read_declared_shape(*shape, port);
      if (const auto code = find_integer(*tensor, 1); code && *code != 0) port.type = read_data_type(*code);
    }
  } catch (const Error& error) {
    return {port, concat("value ", quote(port.name), ": ", error.what())};
  }
  return {port};
}

}  // namespace tilefold
