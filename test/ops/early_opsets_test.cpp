// The forms that operators had before opset 6, and the experimental operators that ONNX has withdrawn.
#include <cmath>

#include "support/wide.hpp"

namespace tilefold::test::early_opsets {
namespace {

Attr reals(const char* name, const std::vector<float>& values) {
  Attr attr(name, 0);
  attr.bytes = field(1, std::string(name)) + field(20, 6);
  for (const float value : values) attr.bytes += float_field(7, value);
  return attr;
}

TEST(EarlyOpsets, FirstFormsRun) {
  const Tensor x = counting({1, 2});
  const Attr hint("consumed_inputs", Shape{0});
  expect("Relu", {row({-1, 2})}, {hint}, row({0, 2}), 1);
  expect_refusal("Relu", {row({-1, 2})}, {hint}, "consumed_inputs", 6);
  expect("Add", {x, row({5})}, {hint, {"broadcast", 1}, {"axis", 0}}, floats({1, 2}, {5, 6}), 5);
  expect("Selu", {row({1})}, {}, row({1.0507F}), 1);
  expect("Concat", {x, x}, {}, floats({1, 4}, {0, 1, 0, 1}), 3);
  expect("Reshape", {x}, {{"shape", Shape{-1}}}, row({0, 1}), 4);
  expect_refusal("Reshape", {x}, {}, "'shape' is missing", 5);
  expect("Pad", {row({1})}, {{"paddings", Shape{1, 0}}}, row({0, 1}), 1);
  expect("Tile", {x, floats({}, {2}), floats({}, {0})}, {}, floats({2, 2}, {0, 1, 0, 1}), 1);
  expect_refusal("Tile", {x, floats({}, {NAN}), floats({}, {0})}, {}, "cannot be", 1);
  expect_refusal("Tile", {x, list({1, 1}), list({0})}, {}, "3 inputs", 6);
  expect("Cast", {row({2.5})}, {{"to", "INT64"}}, list({2}), 1);
  expect_refusal("Cast", {row({2.5})}, {{"to", "STRING"}}, "STRING", 1);
  expect("Upsample", {counting({1, 1, 1, 2})}, {{"height_scale", 1.0}, {"width_scale", 2.0}},
         floats({1, 1, 1, 4}, {0, 0, 1, 1}), 1);
  expect("ThresholdedRelu", {row({1, 3})}, {{"alpha", 2.0}}, row({0, 3}), 7);
}

TEST(EarlyOpsets, WithdrawnFunctionsMatchTheirDefinitions) {
  const std::vector<Attr> attrs{{"alpha", 1.5}, {"beta", -0.75}};
  for (const Tensor& x : {Builder().random({2, 2, 1, 3}), wide::random({2, 2, 1, 3})}) {
    const auto check = [&](const char* op, const std::vector<Attr>& given, const auto& function) {
      std::vector<double> expected = wide::values_of(x);
      for (int i = 0; double& value : expected) value = function(value, i++ / 3 % 2);
      EXPECT_TRUE(wide::near(wide::result_of(op, {x}, given, 7), expected,
                             x.type() == DataType::float32 ? 1e-6 : 1e-14))
          << op;
    };
    check("Affine", attrs, [](double v, int) { return 1.5 * v - 0.75; });
    check("ScaledTanh", attrs, [](double v, int) { return 1.5 * std::tanh(-0.75 * v); });
    check("ParametricSoftplus", attrs, [](double v, int) { return 1.5 * std::log(std::exp(-0.75 * v) + 1); });
    check("ImageScaler", {{"scale", 0.5}, reals("bias", {1, 2})},
          [](double v, int channel) { return v / 2 + 1 + channel; });
    check("ImageScaler", {{"scale", 3.0}}, [](double v, int) { return 3 * v; });
  }
  expect_refusal("ScaledTanh", {row({1})}, {{"alpha", 1.0}}, "'beta' is missing", 7);
  expect_refusal("ImageScaler", {counting({1, 2, 1, 1})}, {reals("bias", {1})}, "2 entries", 7);
}

TEST(EarlyOpsets, ImageScalerSuitsTheLayersAroundIt) {
  Builder net(7);
  const auto scaled = [&](const Name& x) {
    return net.op("ImageScaler", {x}, {{"scale", 0.5}, reals("bias", {1, 2, 3})});
  };
  const Name first =
      net.conv(scaled(net.random_input({1, 3, 6, 6})), {3, 3, 3, 3}, {{"pads", Shape{1, 1, 1, 1}}});
  EXPECT_EQ(net.result(scaled(first)).shape(), (Shape{1, 3, 6, 6}));
}

TEST(EarlyOpsets, WithdrawnMovesRun) {
  const Tensor image = counting({1, 1, 3, 4});
  expect("Crop", {image}, {{"border", Shape{2, 1, 0, 1}}}, floats({1, 1, 1, 2}, {6, 7}), 7);
  expect("Crop", {image}, {{"border", Shape{1, 0, 0, 0}}, {"scale", Shape{2, 1}}},
         floats({1, 1, 2, 1}, {1, 5}), 7);
  expect_refusal("Crop", {image}, {{"border", Shape{1, 0, 0, 0}}, {"scale", Shape{1, 4}}}, "outside", 7);
  expect_refusal("Crop", {image}, {}, "4 entries", 7);
  expect("DynamicSlice", {counting({2, 3}), list({-2}), list({9}), list({1})}, {},
         floats({2, 2}, {1, 2, 4, 5}), 9);
  expect("ConstantFill", {list({1, 2})}, {{"input_as_shape", 1}, {"value", 3.0}}, floats({1, 2}, {3, 3}), 7);
  expect("ConstantFill", {row({5})}, {{"extra_shape", Shape{2}}, {"dtype", 7}}, integers({1, 2}, {0, 0}), 7);
  expect_refusal("ConstantFill", {row({5})}, {{"shape", Shape{2}}}, "exactly one", 7);
}

TEST(EarlyOpsets, DropoutThatDrawsNothingKeepsEverything) {
  const Tensor x = row({1, 2});
  Builder old(7);
  old.node("Dropout", {old.input(x)}, {"y", "mask"});
  EXPECT_TRUE(agree(old.result("mask"), row({1, 1})));

  // With a ratio of 0, the mode does not matter, and the node leaves the plan.
  Builder net(13);
  const Name data = net.input(x);
  const Name training = net.input(typed<std::uint8_t>(DataType::boolean, {1}));
  const Name y = net.op("Dropout", {data, net.scalar(0), training});
  EXPECT_TRUE(agree(net.result(net.op("Relu", {y})), x));
  EXPECT_EQ(net.steps(), "Relu");
}

}  // namespace
}  // namespace tilefold::test::early_opsets
