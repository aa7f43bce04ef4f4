#include "onnx/sparse.hpp"

#include <algorithm>

#include "core/buffer.hpp"
#include "core/build.hpp"
#include "core/error.hpp"
#include "graph/graph.hpp"

namespace tilefold {

NamedTensor read_sparse(TensorReader& tensors, Message message) {
  if (!chosen_operators.empty()) fail("a build with TILEFOLD_OPERATORS cannot read sparse tensors");
  NamedTensor values;
  Tensor positions;
  std::vector<std::int64_t> sizes;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1): values = tensors.read(message.get_message()); break;
      case bytes_field(2): positions = tensors.read(message.get_message()).tensor; break;
      case varint_field(3):
      case bytes_field(3): read_repeated(message, sizes); break;
      default: message.skip();
    }
  }
  const auto check = [&](bool holds, std::string_view fault) {
    if (!holds) fail("sparse tensor ", quote(values.name), ": ", fault);
  };
  check(values.tensor.shape().size() == 1, "its values must be a list");
  Shape shape;
  for (const std::int64_t size : sizes) shape.push_back(read_size(size));
  Value dense;
  dense.set_shape(values.tensor.type(), shape);

  // Each value has one flat position, or else one for each axis.
  const Shape limits = positions.shape().size() == 2 ? shape : Shape{dense.count()};
  const std::span<const std::int64_t> indices = positions.values<std::int64_t>();
  const auto count = static_cast<std::size_t>(values.tensor.shape()[0]);
  check(indices.size() == count * limits.size(), "it must have int64 indices for each value");

  const std::size_t width = size_of(dense.type);
  const auto buffer = std::make_shared<const Buffer>(dense.byte_size());
  std::fill_n(buffer->data(), buffer->size(), std::byte{});
  for (std::size_t value = 0, next = 0; value < count; ++value) {
    std::size_t offset = 0;
    for (const Index limit : limits) {
      const std::int64_t index = indices[next++];
      check(index >= 0 && index < limit, "an index is out of range");
      offset = offset * static_cast<std::size_t>(limit) + static_cast<std::size_t>(index);
    }
    std::copy_n(&values.tensor.bytes()[value * width], width, buffer->data() + offset * width);
  }
  return {values.name, {dense.type, shape, {buffer->data(), buffer->size()}, buffer}};
}

}  // namespace tilefold
