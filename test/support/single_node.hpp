// Checks on models of one node.
#pragma once

#include "support/builder.hpp"

namespace tilefold::test {

/// One node, whose first input comes with the run. The others are constant, or omitted if they have no type.
inline Builder single(int opset, const char* op, const std::vector<Tensor>& inputs,
                      const std::vector<Attr>& attrs) {
  Builder net(opset);
  Names names{net.input(inputs[0])};
  for (const Tensor& input : std::span(inputs).subspan(1)) {
    names.push_back(input.type() == DataType::undefined ? "" : net.constant(input));
  }
  net.output(net.op(op, names, attrs));
  return net;
}

/// Checks the node optimised, unoptimised and folded as a constant.
inline void expect(const char* op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs,
                   const Tensor& expected, int opset = 19) {
  const Builder net = single(opset, op, inputs, attrs);
  EXPECT_TRUE(agree(net.run()[0], expected)) << op << " of " << to_string(inputs[0].shape());
  EXPECT_TRUE(agree(net.run({.optimize = false})[0], expected)) << op << ", unoptimised";
  Builder folded(opset);
  Names names;
  for (const Tensor& input : inputs)
    names.push_back(input.type() == DataType::undefined ? "" : folded.constant(input));
  folded.output(folded.op(op, names, attrs));
  EXPECT_TRUE(agree(folded.run()[0], expected)) << op << ", folded";
}

inline void expect_refusal(const char* op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs,
                           const char* cause, int opset = 19) {
  EXPECT_TRUE(says(single(opset, op, inputs, attrs).error(), {"model.onnx", std::string("my") + op, cause}));
}

inline Tensor row(const std::vector<float>& values) { return floats({std::ssize(values)}, values); }
inline Tensor line(const std::vector<float>& values) { return floats({1, 1, std::ssize(values)}, values); }
inline Tensor list(const std::vector<std::int64_t>& values) { return integers({std::ssize(values)}, values); }
inline Tensor truth(bool value) {
  static constexpr bool values[] = {false, true};
  return Tensor::borrow({}, std::span(values).subspan(value ? 1 : 0, 1));
}
template <class T>
Tensor typed(DataType type, const std::vector<T>& values) {
  const Tensor stored = Tensor::own({std::ssize(values)}, values);
  return {type, stored.shape(), stored.bytes(), stored.owner()};
}

}  // namespace tilefold::test
