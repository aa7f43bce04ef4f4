// No rewrite changes what a discontinuous step gives, and ordinary networks keep their fusions all the same.
#include <cmath>
#include <functional>

#include "core/arithmetic.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

/// Each of 256 images holds one level, as flat parts of a picture do.
Tensor flat_levels(Shape shape) {
  shape.insert(shape.begin(), 256);
  std::vector<float> values;
  const auto each = static_cast<std::size_t>(checked_product(shape) / 256);
  for (int level = 0; level < 256; ++level) values.insert(values.end(), each, static_cast<float>(level));
  return floats(shape, values);
}

Tensor all_ones(const Shape& shape) {
  return floats(shape, std::vector<float>(static_cast<std::size_t>(checked_product(shape)), 1));
}

Name box_mean(Builder& net, const Name& x, Index side) {
  const Name sums = net.op("Conv", {x, net.constant(all_ones({1, 1, side, side}))});
  return net.op("Div", {sums, net.scalar(static_cast<float>(side * side))});
}

testing::AssertionResult gives_each_level(Builder& net, const Name& y) {
  net.output(y);
  const Tensor levels = net.run()[0];
  return agree(levels, counting(levels.shape()), 0);
}

TEST(Rounding, ABoxFilterStaysExactThroughLaterLayers) {
  for (const Index side : {3, 5, 7}) {
    Builder net;
    const Name mean = box_mean(net, net.input(flat_levels({1, side, side})), side);
    const Name copied = net.op("Conv", {net.op("Relu", {mean}), net.constant(all_ones({1, 1, 1, 1}))});
    EXPECT_TRUE(gives_each_level(net, net.op("Floor", {copied}))) << side;
  }
}

TEST(Rounding, ABoxFilterStaysExactInABody) {
  Builder net;
  const Name x = net.input(flat_levels({1, 7, 7}));
  Builder body = Builder::nested(1);
  body.output(box_mean(body, x, 7));
  const Name condition = net.op("Less", {net.op("ReduceMin", {x}, {{"keepdims", 0}}), net.scalar(1)});
  const Name mean = net.op("If", {condition}, {{"then_branch", body}, {"else_branch", body}});
  EXPECT_TRUE(gives_each_level(net, net.op("Floor", {mean})));
}

TEST(Rounding, MeansAreTrueQuotients) {
  for (const Index side : {7, 11, 41}) {
    for (const char* op : {"AveragePool", "GlobalAveragePool"}) {
      Builder net;
      const Name x = net.input(flat_levels({1, 1, side}));
      std::vector<Attr> attrs;
      if (op[0] == 'A') attrs.emplace_back("kernel_shape", Shape{1, side});
      EXPECT_TRUE(gives_each_level(net, net.op(op, {x}, attrs))) << op << " " << side;
    }
  }
}

TEST(Rounding, GemmAppliesAlphaToAnExactSum) {
  Builder net;
  net.output(
      net.op("Gemm", {net.input(flat_levels({10})), net.constant(all_ones({10, 1}))}, {{"alpha", 0.1}}));
  std::vector<float> expected(256);
  for (std::size_t level = 0; level < 256; ++level) expected[level] = static_cast<float>(10 * level) * 0.1F;
  EXPECT_TRUE(agree(net.run()[0], floats({256, 1}, expected), 0));
}

/// Two trained layers with batch normalisation, and then `tail`.
std::string steps_before(const std::function<Name(Builder&, const Name&)>& tail) {
  Builder net;
  Name x = net.random_input({1, 8, 1, 1});
  for (int layer = 0; layer < 2; ++layer) x = net.batch_norm(net.conv(x, {8, 8, 1, 1}), 8);
  net.output(tail(net, x));
  return net.steps();
}

constexpr const char* both_folded = "Conv+BatchNormalization Conv+BatchNormalization";
constexpr const char* first_folded = "Conv+BatchNormalization Conv BatchNormalization";

TEST(Rounding, OnlyTheLayerBeforeADiscontinuousStepKeepsItsScaleApart) {
  for (const char* op :
       {"Floor", "Ceil", "Round", "Sign", "ArgMax", "Hardmax", "NonZero", "ThresholdedRelu"}) {
    const auto tail = [&](Builder& net, const Name& x) { return net.op(op, {net.op("Softplus", {x})}); };
    EXPECT_TRUE(says(steps_before(tail), {first_folded})) << op;
  }
  for (const char* op : {"Equal", "Less", "GreaterOrEqual"}) {
    const auto tail = [&](Builder& net, const Name& x) { return net.op(op, {net.scalar(1), x}); };
    EXPECT_TRUE(says(steps_before(tail), {first_folded})) << op;
  }
  const auto cast_to = [](int type) {
    return steps_before([=](Builder& net, const Name& x) { return net.op("Cast", {x}, {{"to", type}}); });
  };
  EXPECT_TRUE(says(cast_to(2), {first_folded}));
  EXPECT_TRUE(says(cast_to(10), {both_folded}));
}

TEST(Rounding, AStepInABodyCounts) {
  const auto branch_with = [](const char* op) {
    return steps_before([=](Builder& net, const Name& x) {
      Builder body = Builder::nested(1);
      body.output(body.op(op, {x}));
      const Name condition = net.input(Tensor(DataType::boolean, {}, std::as_bytes(std::span("\1", 1))));
      return net.op("If", {condition}, {{"then_branch", body}, {"else_branch", body}});
    });
  };
  EXPECT_TRUE(says(branch_with("Floor"), {first_folded}));
  EXPECT_TRUE(says(branch_with("Relu"), {both_folded}));
}

TEST(Rounding, AClassifierKeepsTheFoldsBeforeItsLastLayer) {
  const std::string steps = steps_before([](Builder& net, const Name& x) {
    const Name scores = net.op("MatMul", {net.op("Flatten", {x}), net.weights({8, 5})});
    return net.op("ArgMax", {net.op("Add", {scores, net.weights({5})})});
  });
  EXPECT_TRUE(says(steps, {both_folded, "MatMul Add"}));
}

/// Undoes ImageNet's normalisation of each level, so that the results lie within a rounding of integers.
struct Denormalization {
  static constexpr float deviation = 58.395F, mean = 123.675F;

  Denormalization() {
    for (int level = 0; level < 256; ++level) {
      normalized.push_back((static_cast<float>(level) - mean) / deviation);
      const volatile float product = normalized.back() * deviation;  // rounded, whatever the compiler fuses
      floors.push_back(std::floor(product + mean));
    }
  }

  static Name apply(Builder& net, const Name& x) {
    const Name scaled = net.op("Conv", {x, net.constant(floats({1, 1, 1, 1}, {deviation}))});
    return net.op("Add", {scaled, net.scalar(mean)});
  }

  std::vector<float> normalized, floors;
};

TEST(Rounding, AShiftStaysApartFromItsLayerInABodyToo) {
  const Denormalization levels;
  for (const bool in_body : {false, true}) {
    Builder net;
    const Name x = net.input(floats({1, 1, 16, 16}, levels.normalized));
    Builder body = Builder::nested(1);
    body.output(Denormalization::apply(body, x));
    const Name condition = net.op("Less", {net.op("ReduceMin", {x}, {{"keepdims", 0}}), net.scalar(0)});
    const Name y = in_body ? net.op("If", {condition}, {{"then_branch", body}, {"else_branch", body}})
                           : Denormalization::apply(net, x);
    EXPECT_TRUE(agree(net.result(net.op("Floor", {y})), floats({1, 1, 16, 16}, levels.floors), 0)) << in_body;
  }
}

TEST(Rounding, QuantizingIsAStepOnlyAtAnOutput) {
  const auto quantized = [](Builder& net, const Name& x) {
    return net.op("QuantizeLinear", {x, net.scalar(1)});
  };
  EXPECT_TRUE(says(steps_before(quantized), {first_folded}));
  const auto restored = [&](Builder& net, const Name& x) {
    return net.op("DequantizeLinear", {quantized(net, x), net.scalar(1)});
  };
  EXPECT_TRUE(says(steps_before(restored), {both_folded}));
}

TEST(Rounding, HardSwishAndNormalizationStayDecomposedBeforeAStep) {
  for (const char* last : {"Floor", "Softplus"}) {
    Builder swish(13);
    const Name x = swish.random_input({4, 8});
    const Name gate =
        swish.op("Clip", {swish.op("Add", {x, swish.scalar(3)}), swish.scalar(0), swish.scalar(6)});
    swish.output(swish.op(last, {swish.op("Div", {swish.op("Mul", {x, gate}), swish.scalar(6)})}));
    EXPECT_EQ(swish.steps().starts_with("HardSwish"), last[0] != 'F') << swish.steps();

    Builder norm(13);
    Name y = norm.random_input({4, 8});
    for (int layer = 0; layer < 2; ++layer) {
      const Name mean = norm.op("ReduceMean", {norm.op("Mul", {y, y})}, {{"axes", Shape{1}}});
      y = norm.op("Div", {y, norm.op("Sqrt", {norm.op("Add", {mean, norm.scalar(1e-6F)})})});
    }
    norm.output(norm.op(last, {y}));
    EXPECT_TRUE(norm.steps().starts_with(last[0] == 'F' ? "RMSNormalization Mul"
                                                        : "RMSNormalization RMSNormalization"))
        << norm.steps();
  }
}

TEST(Rounding, AStepSeesFloat16AsItIsStored) {
  Builder net;
  const auto half = [&](const Name& x) { return net.op("Cast", {x}, {{"to", 10}}); };
  // In float16, 0.1 is a little less than a tenth, and ten times that rounds to 1.
  const Name product = net.op("Mul", {half(net.input(floats({1}, {10}))), half(net.scalar(0.1F))});
  net.output(net.op("Cast", {net.op("Floor", {product})}, {{"to", 1}}));
  EXPECT_TRUE(agree(net.run()[0], floats({1}, {1}), 0));
}

}  // namespace
}  // namespace tilefold::test
