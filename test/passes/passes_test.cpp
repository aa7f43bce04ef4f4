// Each fusion fires where it should and nowhere else, and always agrees with the unoptimised mode.
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

const Attr same_size{"pads", Shape{1, 1, 1, 1}};
constexpr Index channels = 24;

/// Starts from a convolution's output. Inputs and outputs are transposed from and to NHWC, which costs no
/// step, so every copy that a test sees is one that its own graph caused.
class Passes : public testing::Test, protected Builder {
 protected:
  Passes() : Builder(20) {}

  Name image(Index batch = 2) {
    return op("Transpose", {random_input({batch, 6, 5, channels})}, {{"perm", Shape{0, 3, 1, 2}}});
  }
  Name layer(const Name& x, Index inputs = channels, Index outputs = channels) {
    return conv(x, {outputs, inputs, 3, 3}, {same_size});
  }
  Name to_nhwc(const Name& x) { return op("Transpose", {x}, {{"perm", Shape{0, 2, 3, 1}}}); }
  Name relu6(const Name& x) { return op("Clip", {x, scalar(0), scalar(6)}); }

  std::string steps_to(const Name& y) {
    result(to_nhwc(y));
    return steps();
  }
};

TEST_F(Passes, NormalizationResidualAndActivationJoinAConvolution) {
  const Name x = image();
  const Name scaled = op("Mul", {weights({channels, 1, 1}), batch_norm(layer(x), channels)});
  EXPECT_EQ(steps_to(op("Relu", {op("Add", {x, op("Dropout", {scaled})})})),
            "Conv+BatchNormalization+Mul+Add+Relu");
}

TEST_F(Passes, ALayerWaitsForItsResidual) {
  const Name x = image();
  const Name first = layer(x);
  EXPECT_EQ(steps_to(op("Add", {first, op("Tanh", {x})})), "Tanh Conv+Add");
}

TEST_F(Passes, NothingScalesAResidual) {
  const Name x = image();
  EXPECT_EQ(steps_to(batch_norm(op("Add", {layer(x), x}), channels)), "Conv+Add BatchNormalization");
}

TEST_F(Passes, NothingJoinsAfterAnActivation) {
  EXPECT_EQ(steps_to(op("Add", {op("Relu", {layer(image())}), scalar(1)})), "Conv+Relu Add");
}

TEST_F(Passes, AConstantAlongTheWidthIsNoBias) {
  EXPECT_EQ(steps_to(op("Add", {layer(image()), weights({5})})), "Conv Add");
}

TEST_F(Passes, SubtractionAndDivisionJoinOnlyFromTheRight) {
  const Name shifted = op("Div", {op("Sub", {layer(image()), scalar(2)}), scalar(4)});
  EXPECT_EQ(steps_to(op("Sub", {scalar(1), shifted})), "Conv+Sub+Div Sub");
}

TEST_F(Passes, AValueWithAnotherReaderIsKept) {
  const Name y = layer(image());
  EXPECT_EQ(steps_to(op("Sub", {op("Relu", {y}), y})), "Conv Relu+Sub");
}

TEST_F(Passes, AGraphOutputIsKept) {
  const Name y = layer(image());
  output(y);
  EXPECT_EQ(steps_to(op("Relu", {y})), "Conv Relu Copy");
}

TEST_F(Passes, EveryActivationJoins) {
  Name y = image();
  std::string expected;
  for (const std::string name : {"LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Gelu", "Tanh"}) {
    y = op(name, {layer(y)});
    expected += "Conv+" + name + " ";
  }
  y = op("PRelu", {layer(relu6(layer(y))), weights({channels, 1, 1})});
  EXPECT_EQ(steps_to(y), expected + "Conv+Clip Conv+PRelu");
}

TEST_F(Passes, SiluIsRecognized) {
  const Name y = layer(image());
  EXPECT_EQ(steps_to(op("Mul", {op("Sigmoid", {y}), y})), "Conv+SiLU");
}

TEST_F(Passes, HardSwishIsRecognizedInEveryOrder) {
  const auto ramp = [&](const Name& x) { return relu6(op("Add", {x, scalar(3)})); };
  Name y = layer(image());
  y = layer(op("Div", {op("Mul", {y, ramp(y)}), scalar(6)}));
  y = layer(op("Mul", {op("Div", {ramp(y), scalar(6)}), y}));
  y = layer(op("Mul", {op("Mul", {scalar(1.0F / 6), y}), ramp(y)}));
  EXPECT_EQ(steps_to(op("Mul", {y, op("HardSigmoid", {y})})),
            "Conv+HardSwish Conv+HardSwish Conv+HardSwish Conv+HardSwish");
}

TEST_F(Passes, ALookalikeOfHardSwishIsNot) {
  const Name y = layer(image());
  EXPECT_EQ(steps_to(op("Div", {op("Mul", {y, relu6(op("Add", {y, scalar(3)}))}), scalar(5)})),
            "Conv Add+Clip+Mul+Div");
}

TEST_F(Passes, GeluIsRecognizedInEveryOrder) {
  const auto gate = [&](const Name& x) {
    return op("Add", {op("Erf", {op("Div", {x, scalar(1.4142135F)})}), scalar(1)});
  };
  Name y = layer(image());
  y = layer(op("Mul", {op("Mul", {y, gate(y)}), scalar(0.5)}));
  y = layer(op("Mul", {op("Mul", {y, scalar(0.5)}), gate(y)}));
  EXPECT_EQ(steps_to(op("Mul", {y, op("Mul", {scalar(0.5), gate(y)})})), "Conv+Gelu Conv+Gelu Conv+Gelu");
}

TEST_F(Passes, OnlyZeroPaddingJoinsAConvolution) {
  const Name pads = list({0, 0, 1, 0, 0, 0, 2, 1});
  Name y = conv(op("Pad", {image(), pads}), {channels, channels, 3, 3},
                {{"auto_pad", "SAME_LOWER"}, {"strides", Shape{2, 2}}});
  y = layer(op("Pad", {y, pads, scalar(1)}));
  y = op("MaxPool", {op("Pad", {y, pads})}, {{"kernel_shape", Shape{2, 2}}});
  EXPECT_EQ(steps_to(y), "Pad+Conv Pad Conv Pad MaxPool");
}

TEST_F(Passes, AGateJoinsOnlyAPointwiseConvolution) {
  const auto excite = [&](const Name& x) {
    return op("Mul", {op("Sigmoid", {conv(op("GlobalAveragePool", {x}), {channels, channels, 1, 1})}), x});
  };
  EXPECT_EQ(steps_to(layer(excite(conv(excite(image()), {channels, channels, 1, 1})))),
            "GlobalAveragePool Conv+Sigmoid Mul+Conv GlobalAveragePool Conv+Sigmoid Mul Conv");
}

TEST_F(Passes, MatrixProductsTakeEpilogues) {
  const Name x = random_input({3, 7});
  const Name dense =
      op("Gemm", {x, weights({7, 7}), weights({7})}, {{"alpha", 0.5}, {"beta", 2.0}, {"transB", 1}});
  const Name hidden = op("Relu", {batch_norm(dense, 7)});
  result(op("Tanh", {op("Add", {op("Add", {op("MatMul", {hidden, weights({7, 7})}), weights({7})}), x})}));
  EXPECT_EQ(steps(), "Gemm+BatchNormalization+Relu MatMul+Add+Add+Tanh");
}

TEST_F(Passes, ChainsStopAtABroadcast) {
  const Name small = op("Exp", {random_input({channels, 1, 1})});
  EXPECT_EQ(steps_to(op("Tanh", {op("Max", {op("Abs", {image()}), small})})), "Exp Abs+Max+Tanh");
}

TEST_F(Passes, IdentitiesDeadNodesAndShapeArithmeticVanish) {
  const Name x = image();
  op("Exp", {x});
  const Name pooled = op("AveragePool", {x}, {{"kernel_shape", Shape{1, 1}}});
  const Name shape = op("Mul", {op("Shape", {pooled}), list({1})});
  EXPECT_EQ(steps_to(layer(op("Reshape", {pooled, shape}))), "Conv");
}

TEST_F(Passes, SplitAndConcatCopyNothing) {
  const Names parts = split(image(), {10, 14}, 1);
  const Name inner = op("Concat", {layer(parts[0], 10, 3), op("Relu", {parts[1]})}, {{"axis", 1}});
  const Name pooled = op("MaxPool", {parts[0]}, {{"kernel_shape", Shape{3, 3}}, same_size});
  EXPECT_EQ(steps_to(op("Concat", {pooled, inner}, {{"axis", 1}})), "Conv Relu MaxPool");
}

TEST_F(Passes, ADenseBlockCopiesNothing) {
  Names features{layer(image())};
  for (Index width = channels; width < channels + 12; width += 4) {
    features.push_back(layer(op("Concat", features, {{"axis", 1}}), width, 4));
  }
  EXPECT_EQ(steps_to(op("Concat", features, {{"axis", 1}})), "Conv Conv Conv Conv");
}

TEST_F(Passes, ConcatsThatOnlyStartAlikeStayApart) {
  const Name x = image();
  const Name a = layer(x);
  const Name b = layer(x);
  result(op("Concat", {a, b}, {{"axis", 2}}));
  result(op("Concat", {a, b, x}, {{"axis", 1}}));
  result(op("Concat", {a, x, b, x}, {{"axis", 1}}));
}

TEST_F(Passes, AChannelShuffleIsOneCopy) {
  const Name groups = op("Reshape", {image(), list({2, 2, channels / 2, 6, 5})});
  const Name mixed = op("Transpose", {groups}, {{"perm", Shape{0, 2, 1, 3, 4}}});
  const Names halves = split(op("Reshape", {mixed, list({2, -1, 6, 5})}), {12, 12}, 1);
  EXPECT_EQ(steps_to(layer(halves[1], 12)), "Reshape Conv");
}

TEST_F(Passes, AShuffleByGatherCopiesEachHalfOnce) {
  const Name pairs = op("Reshape", {image(1), list({channels / 2, 2, 30})});
  const Name halves = op(
      "Reshape", {op("Transpose", {pairs}, {{"perm", Shape{1, 0, 2}}}), list({2, -1, channels / 2, 6, 5})});
  const auto half = [&](int index) { return op("Gather", {halves, constant(integers({}, {index}))}); };
  EXPECT_EQ(steps_to(op("Concat", {half(0), layer(half(1), 12)}, {{"axis", 1}})), "Copy Conv Concat");
}

TEST_F(Passes, AFirstLayerReadsPlanarInputAndDepthToSpaceIsOneCopy) {
  result(op("DepthToSpace", {layer(random_input({1, 3, 7, 9}), 3, 8)}, {{"blocksize", 2}}));
  EXPECT_EQ(steps(), "Conv DepthToSpace");
}

TEST_F(Passes, TheUnoptimisedModeRunsEveryNode) {
  output(op("Flatten", {op("Relu", {layer(random_input({1, channels, 4, 4}))})}));
  const Plan plan = checked(model().plan({.optimize = false}));
  Names ops;
  for (const LayerInfo& step : plan.layers()) ops.push_back(step.op);
  EXPECT_EQ(ops, (Names{"Copy", "Conv", "Copy", "Relu", "Flatten"}));
}

}  // namespace
}  // namespace tilefold::test
