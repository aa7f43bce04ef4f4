// Nodes that only ONNX Runtime's optimiser and quantizer write, and that ONNX's backend tests therefore lack.
#include "support/single_node.hpp"

namespace tilefold::test::optimizer_nodes {
namespace {

Tensor levels(const Shape& shape, const std::vector<std::uint8_t>& values) {
  return Tensor::own(shape, values);
}

TEST(OptimizerNodes, NormalizeTheSumOfTheirInputs) {
  const Tensor x = line({1, 3});
  const Tensor skip = line({0, 4});
  const Tensor gain = row({2, 3});
  const Attr exact("epsilon", 0.0);
  // The sum is (1, 7), whose root mean square is 5.
  expect("SimplifiedLayerNormalization", {line({1, 7}), gain}, {exact}, line({0.4F, 4.2F}));
  expect("com.microsoft:SkipSimplifiedLayerNormalization", {x, skip, gain}, {exact}, line({0.4F, 4.2F}));
  expect("com.microsoft:SkipLayerNormalization", {x, skip, gain, row({10, 20})}, {exact}, line({8, 23}));
}

TEST(OptimizerNodes, FusedConvAppliesItsActivation) {
  expect("com.microsoft:FusedConv", {line({1, 4, 2}), line({-1, 1}), row({1})}, {{"activation", "Relu"}},
         line({4, 0}));
}

TEST(OptimizerNodes, QuantizedOnesHonourScalesAndZeroPoints) {
  const Tensor half = floats({}, {0.5});
  const Tensor one = floats({}, {1});
  const Tensor ten = levels({}, {10});
  const Tensor zero = levels({}, {0});
  expect("com.microsoft:QuantizeLinear", {row({-1, 200}), half, ten}, {}, levels({2}, {8, 255}));
  expect("com.microsoft:DequantizeLinear", {levels({2}, {8, 13}), half, ten}, {}, row({-1, 1.5}));
  expect("com.microsoft:MatMulIntegerToFloat",
         {levels({1, 2}, {8, 13}), levels({2, 1}, {1, 4}), half, one, ten, zero, row({3})}, {},
         floats({1, 1}, {8}));
  expect("com.microsoft:QLinearWhere",
         {typed<std::uint8_t>(DataType::boolean, {1, 0}), levels({2}, {14, 14}), half, ten,
          levels({2}, {7, 7}), one, zero, one, ten},
         {}, levels({2}, {12, 17}));
}

}  // namespace
}  // namespace tilefold::test::optimizer_nodes
