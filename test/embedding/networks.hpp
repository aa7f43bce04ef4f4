// Small models that between them reach most of the runtime.
#pragma once

#include "support/builder.hpp"

namespace tilefold::test {

inline std::span<const std::byte> bytes_of(const std::string& file) { return std::as_bytes(std::span(file)); }

inline Session session_of(const Model& model, const Options& options = {}) {
  return checked(checked(model.plan(options)).session());
}

/// Static, with a free batch, and large enough that its convolutions are shared among threads.
inline Builder image_network(Index size = 32) {
  Builder net;
  const Name x = net.input(net.random({1, 3, size, size}), {-1, 3, size, size});
  const Name stem = net.op("Relu", {net.batch_norm(net.conv(x, {16, 3, 3, 3}), 16)});
  const Name block = net.op("Add", {net.conv(stem, {16, 16, 3, 3}, {{"pads", Shape{1, 1, 1, 1}}}), stem});
  const Name features = net.op("Flatten", {net.op("GlobalAveragePool", {block})});
  net.output(net.op("Softmax", {net.op("MatMul", {features, net.weights({16, 10})})}));
  net.output(net.op("Mul", {block, net.weights({size - 2, size - 2})}));
  return net;
}

/// Adds a constant of the main graph, and one of its body's, to its first input as often as its second says.
inline Builder loop_network(std::int64_t trips) {
  Builder net;
  const Name x = net.input(counting({2}));
  const Name count = net.input(integers({}, {trips}));
  const Name step = net.constant(floats({2}, {1, 2}));
  Builder body = Builder::nested(1);
  body.input(integers({}, {0}));
  const Name go_on = body.input(Tensor(DataType::boolean, {}, {}));
  const Name sum = body.op(
      "Add", {body.op("Add", {body.input(counting({2})), step}), body.constant(floats({2}, {10, 20}))});
  body.output(body.op("Identity", {go_on}));
  body.output(sum);
  net.output(net.op("Loop", {count, "", x}, {{"body", body}}));
  return net;
}

}  // namespace tilefold::test
