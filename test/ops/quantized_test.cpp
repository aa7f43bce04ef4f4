// Quantized models. Scales are powers of two, so the unoptimised float arithmetic is exact too, and the
// integer layers must match it bit for bit.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <tilefold/cpu.hpp>

#include "support/planning.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

class QuantizedNet : public Builder {
 public:
  explicit QuantizedNet(bool is_signed = false, std::uint64_t seed = 1)
      : Builder(19, seed), is_signed_(is_signed) {}

  template <class T>
  Tensor levels(const Shape& shape, Index low, Index high) {
    std::vector<T> values(static_cast<std::size_t>(checked_product(shape)));
    for (T& value : values) value = static_cast<T>(between(low, high));
    return Tensor::own(shape, std::move(values));
  }

  Tensor bytes(const Shape& shape) {
    return is_signed_ ? levels<std::int8_t>(shape, -128, 127) : levels<std::uint8_t>(shape, 0, 255);
  }
  Name zero(Index level = 101) {
    return constant(is_signed_ ? levels<std::int8_t>({}, level - 128, level - 128)
                               : levels<std::uint8_t>({}, level, level));
  }

  Name channel_scales(Index channels) {
    std::vector<float> scales;
    for (Index i = 0; i < channels; ++i) scales.push_back(i % 2 == 0 ? 0x1p-8F : 0x1p-9F);
    return constant(row(scales));
  }

  Name qdq(const Name& x, float scale, Index level = 101) {
    return op("DequantizeLinear",
              {op("QuantizeLinear", {x, scalar(scale), zero(level)}), scalar(scale), zero(level)});
  }

  Name filter(const Shape& shape, int axis = 0) {
    const Index channels = shape[static_cast<std::size_t>(axis)];
    return op("DequantizeLinear",
              {constant(levels<std::int8_t>(shape, -127, 127)), channel_scales(channels),
               constant(levels<std::int8_t>({channels}, -2, 2))},
              {{"axis", axis}});
  }

  Name bias(Index channels) {
    return op("DequantizeLinear", {constant(levels<std::int32_t>({channels}, -999, 999)), scalar(0x1p-12F)});
  }

 private:
  bool is_signed_;
};

void expect_exact(const Builder& net) {
  const std::vector<Tensor> expected = net.run({.optimize = false});
  const CpuInfo cpu = checked(cpu_info());
  for (const std::string& isa : cpu.available)
    EXPECT_TRUE(agree(net.run({.threads = 2, .isa = isa}), expected, 0)) << isa;
}

TEST(Quantized, TensorsStayBytesFromLayerToLayer) {
  for (const bool is_signed : {false, true}) {
    QuantizedNet net(is_signed);
    Name x = net.qdq(net.random_input({2, 3, 13, 11}), 0x1p-6F);
    x = net.op("Conv", {x, net.filter({20, 3, 3, 3}), net.bias(20)}, {{"pads", Shape{1, 0, 2, 1}}});
    x = net.qdq(net.op("Relu", {x}), 0x1p-5F);
    x = net.qdq(net.op("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}}), 0x1p-5F);
    const Name y =
        net.qdq(net.op("Conv", {x, net.filter({20, 1, 3, 3})}, {{"group", 20}, {"pads", Shape{1, 1, 1, 1}}}),
                0x1p-4F);
    const Name sum = net.qdq(net.op("Add", {x, y}), 0x1p-4F);
    x = net.qdq(net.op("Concat", {sum, y}, {{"axis", 1}}), 0x1p-4F);
    x = net.qdq(net.op("Conv", {x, net.filter({3, 40, 1, 1})}, {{"strides", Shape{4, 4}}}), 0x1p-3F);
    x = net.qdq(net.op("Flatten", {x}), 0x1p-3F);
    net.output(net.op("Gemm", {x, net.filter({7, 36}), net.bias(7)}, {{"transB", 1}, {"alpha", 1.0}}));
    EXPECT_EQ(
        net.steps(),
        "QuantizeLinear IntegerConv+Relu+QuantizeLinear MaxPool+QuantizeLinear IntegerConv+QuantizeLinear "
        "Add+QuantizeLinear IntegerConv+QuantizeLinear Flatten IntegerMatMul");
    expect_exact(net);
  }
}

TEST(Quantized, ChainsOfBytesBecomeATableInTheirLayer) {
  for (const Index groups : {1, 20}) {
    QuantizedNet net(groups > 1);
    const Name x = net.qdq(net.random_input({1, 20, 9, 11}), 0x1p-6F);
    const Name y = net.qdq(
        net.op("Conv", {x, net.filter({20, 20 / groups, 3, 3})}, {{"group", static_cast<int>(groups)}}),
        0x1p-4F);
    const Name gate = net.qdq(net.op("HardSigmoid", {y}, {{"alpha", 0.25}}), 0x1p-8F, 0);
    const Names halves = net.split(net.qdq(net.op("Mul", {y, gate}), 0x1p-5F, 20), {8, 12}, 1);
    net.output(net.qdq(halves[0], 0x1p-5F, 20));
    net.output(net.qdq(net.op("Add", {net.op("Abs", {halves[1]}), net.scalar(0.75F)}), 0x1p-3F));
    EXPECT_TRUE(says(net.steps(), {"IntegerConv+QuantizeLinear+LookUp ", " LookUp "}));
    EXPECT_EQ(net.steps().find("Mul"), std::string::npos) << net.steps();
    expect_exact(net);
  }
}

TEST(Quantized, ATableLeavesALayerWhoseOutputIsAlsoRead) {
  QuantizedNet net;
  const Name y =
      net.qdq(net.op("MatMul", {net.qdq(net.random_input({5, 8}), 0x1p-6F), net.filter({8, 9}, 1)}), 0x1p-6F);
  net.output(net.qdq(net.op("Neg", {y}), 0x1p-5F));
  net.output(y);
  EXPECT_TRUE(says(net.steps(), {"IntegerMatMul+QuantizeLinear ", " LookUp"}));
  expect_exact(net);
}

TEST(Quantized, TablesGiveEveryIsaTheSameBytes) {
  QuantizedNet net;
  std::vector<std::uint8_t> levels(256);
  std::iota(levels.begin(), levels.end(), 0);
  const Name x =
      net.op("DequantizeLinear", {net.input(Tensor::own({256}, levels)), net.scalar(0.05F), net.zero()});
  net.output(net.op("QuantizeLinear", {net.op("Sigmoid", {x}), net.scalar(1 / 255.0F), net.zero(0)}));
  for (std::uint8_t& level : levels)
    level = static_cast<std::uint8_t>(std::lround(255 / (1 + std::exp((101 - level) * 0.05))));
  levels[101] =
      static_cast<std::uint8_t>(std::nearbyint(0.5F / (1 / 255.0F)));  // a tie, but for the scale's rounding
  const CpuInfo cpu = checked(cpu_info());
  for (const std::string& isa : cpu.available)
    EXPECT_TRUE(agree(net.run({.isa = isa})[0], Tensor::own({256}, levels), 0)) << isa;
}

TEST(Quantized, SoftmaxOfBytesRoundsItsDefinition) {
  constexpr Index rows = 37, columns = 21;
  for (const int axis : {0, 1}) {
    QuantizedNet net(axis == 0);
    const Tensor x = net.bytes({rows, columns});
    const Name numbers = net.op("DequantizeLinear", {net.input(x), net.scalar(0x1p-5F), net.zero()});
    net.output(net.qdq(net.op("Softmax", {numbers}, {{"axis", axis}}), 0x1p-8F, 0));
    EXPECT_EQ(net.steps(), "Softmax+QuantizeLinear DequantizeLinear");
    const auto power = [&](Index i) {
      return std::exp((axis == 0 ? x.values<std::int8_t>()[i] : x.values<std::uint8_t>()[i]) / 32.0);
    };
    std::vector<float> expected;
    for (Index i = 0; i < rows * columns; ++i) {
      double total = 0;
      for (Index j = 0; j < (axis == 0 ? rows : columns); ++j)
        total += power(axis == 0 ? j * columns + i % columns : i - i % columns + j);
      expected.push_back(static_cast<float>(std::nearbyint(256 * power(i) / total) / 256));
    }
    const CpuInfo cpu = checked(cpu_info());
    for (const std::string& isa : cpu.available)
      EXPECT_TRUE(agree(net.run({.isa = isa})[0], floats(x.shape(), expected), 0)) << isa;
  }
}

TEST(Quantized, ProductsOfComputedOperandsStayInteger) {
  for (const bool is_signed : {false, true}) {
    QuantizedNet net(is_signed);
    const Name queries = net.qdq(net.random_input({2, 3, 19, 10}), 0x1p-6F);
    const Name keys = net.op("Transpose", {net.qdq(net.random_input({3, 21, 10}), 0x1p-6F, 140)},
                             {{"perm", Shape{0, 2, 1}}});
    const Name scores = net.qdq(net.op("MatMul", {queries, keys}), 0x1p-4F);
    net.output(net.op("MatMul", {scores, net.qdq(net.random_input({2, 1, 21, 5}), 0x1p-5F, 90)}));
    EXPECT_TRUE(says(net.steps(), {"ByteMatMul+QuantizeLinear", " ByteMatMul"}));
    expect_exact(net);
  }
}

TEST(Quantized, FloatOutputsTakeTheUsualEpilogue) {
  QuantizedNet net;
  const Name x = net.qdq(net.random_input({2, 5, 24}), 0x1p-6F);
  Name y = net.op("Mul", {net.op("MatMul", {x, net.filter({24, 24}, 1)}), net.weights({24})});
  y = net.op("Sigmoid", {net.op("Add", {net.op("Add", {y, net.weights({24})}), x})});
  net.result(y);
  EXPECT_TRUE(says(net.steps(), {"IntegerMatMul+Mul+Add+Add+Sigmoid"}));
}

TEST(Quantized, ConversionsFollowAnyLayoutAndBroadcast) {
  QuantizedNet net;
  const Name x =
      net.op("DequantizeLinear", {net.input(net.bytes({2, 5, 9, 3})), net.scalar(0.5F), net.zero()});
  const Name turned = net.qdq(net.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}}), 0.5F);
  const Name gate = net.qdq(net.random_input({3, 1, 1}), 0x1p-4F);
  const Name product = net.qdq(net.op("Mul", {turned, gate}), 2);
  net.output(net.qdq(net.op("Concat", {product, net.qdq(turned, 2)}, {{"axis", 1}}), 2));
  net.output(net.qdq(net.op("MaxPool", {turned}, {{"kernel_shape", Shape{2, 2}}}), 4));
  expect_exact(net);
}

TEST(Quantized, LayersWithoutAnIntegerFormRunInFloat) {
  QuantizedNet net;
  const Name x = net.qdq(net.random_input({6, 6}), 0x1p-6F);
  const Name shared = net.filter({6, 6}, 1);
  net.output(net.op("MatMul", {x, shared}));
  net.output(net.op("Gemm", {x, shared}, {{"alpha", 2.0}}));
  net.output(net.op("Gemm", {x, shared}, {{"transB", 1}}));
  net.output(net.op("MatMul", {x, shared}));
  net.output(net.op("MatMul", {x, x}));
  const Name exposed = net.filter({6, 2}, 1);
  net.output(net.op("MatMul", {x, exposed}));
  net.output(exposed);
  expect_exact(net);
}

TEST(Quantized, OperatorsMatchTheirDecomposedForms) {
  QuantizedNet net(true);
  const Name x = net.input(net.bytes({1, 4, 6, 6}));
  const Name scale = net.scalar(0x1p-4F);
  const Name zero = net.zero();
  const Name w = net.constant(net.bytes({4, 4, 1, 1}));
  const Name w_scales = net.channel_scales(4);
  const Name w_zeros = net.constant(net.bytes({4}));
  const auto real = [&](const Name& q) { return net.op("DequantizeLinear", {q, scale, zero}); };
  const auto expect_same = [&](const std::string& op, const Names& inputs, const std::vector<Attr>& attrs,
                               const Name& decomposed) {
    net.output(net.op(op, inputs, attrs));
    net.output(net.op("QuantizeLinear", {decomposed, scale, zero}));
  };
  const Name real_w = net.op("DequantizeLinear", {w, w_scales, w_zeros}, {{"axis", 0}});
  const Name bias = net.constant(Tensor::own({4}, std::vector<std::int32_t>{4096, 8192, -4096, 0}));
  const Name real_bias = net.constant(row({1, 1, -1, 0}));
  expect_same("QLinearConv", {x, scale, zero, w, w_scales, w_zeros, scale, zero, bias}, {},
              net.op("Conv", {real(x), real_w, real_bias}));
  const Name rows = net.op("Reshape", {x, net.list({-1, 4})});
  const Name matrix = net.op("Reshape", {w, net.list({4, 4})});
  const Name real_matrix = net.op("DequantizeLinear", {matrix, w_scales, w_zeros});
  const Name product = net.op("MatMul", {real(rows), real_matrix});
  expect_same("QLinearMatMul", {rows, scale, zero, matrix, w_scales, w_zeros, scale, zero}, {}, product);
  const Name biased = net.op("Add", {product, real_bias});
  expect_same("com.microsoft:QGemm", {rows, scale, zero, matrix, w_scales, w_zeros, bias, scale, zero},
              {{"alpha", 0.5}}, net.op("Mul", {biased, net.scalar(0.5F)}));
  for (const std::string op : {"Add", "Mul"})
    expect_same("com.microsoft:QLinear" + op, {x, scale, zero, x, scale, zero, scale, zero}, {},
                net.op(op, {real(x), real(x)}));
  const Names unary{x, scale, zero, scale, zero};
  expect_same("com.microsoft:QLinearSigmoid", unary, {}, net.op("Sigmoid", {real(x)}));
  expect_same("com.microsoft:QLinearLeakyRelu", unary, {{"alpha", 0.25}},
              net.op("LeakyRelu", {real(x)}, {{"alpha", 0.25}}));
  expect_same("com.microsoft:QLinearSoftmax", unary, {{"opset", 13}}, net.op("Softmax", {real(x)}));
  expect_same("com.microsoft:QLinearGlobalAveragePool", unary, {{"channels_last", 0}},
              net.op("GlobalAveragePool", {real(x)}));
  const Attr window{"kernel_shape", Shape{2, 2}};
  expect_same("com.microsoft:QLinearAveragePool", unary, {window},
              net.op("AveragePool", {real(x)}, {window}));
  expect_same("com.microsoft:QLinearConcat", {scale, zero, x, scale, zero, x, scale, zero}, {{"axis", 2}},
              net.op("Concat", {real(x), real(x)}, {{"axis", 2}}));
  const std::vector<Tensor> outputs = net.run();
  for (std::size_t index = 0; index < outputs.size(); index += 2)
    EXPECT_TRUE(agree(outputs[index], outputs[index + 1], 0)) << "pair " << index / 2;
}

TEST(Quantized, AnOmittedZeroPointKeepsTheInputsType) {
  const Tensor x = Tensor::own({2}, std::vector<std::int8_t>{-3, 50});
  const Tensor one = floats({}, {1});
  expect("com.microsoft:QLinearAdd", {x, one, {}, x, one, {}, one}, {},
         Tensor::own({2}, std::vector<std::int8_t>{-6, 100}));
}

TEST(Quantized, DynamicLayersAreOneStepEach) {
  QuantizedNet net(true);
  const Name x = net.random_input({1, 4, 5, 16});
  net.node("DynamicQuantizeLinear", {x}, {"q", "scale", "zero"});
  const auto finish = [&](const Name& sums, const Name& scales, const Shape& bias) {
    const Name scaled =
        net.op("Mul", {net.op("Cast", {sums}, {{"to", 1}}), net.op("Mul", {"scale", scales})});
    net.output(net.op("Add", {scaled, net.weights(bias)}));
  };
  const Name matrix = net.constant(net.bytes({16, 9}));
  finish(net.op("MatMulInteger", {"q", matrix, "zero", net.constant(net.bytes({9}))}), net.channel_scales(9),
         {9});
  finish(net.op("ConvInteger", {"q", net.constant(net.bytes({3, 4, 3, 3})), "zero", net.zero()},
                {{"pads", Shape{1, 1, 1, 1}}}),
         net.scalar(0.01F), {3, 1, 1});
  net.output(
      net.op("com.microsoft:DynamicQuantizeMatMul", {x, matrix, net.scalar(0.01F), "", net.weights({9})}));
  EXPECT_TRUE(says(net.steps(), {"IntegerMatMul+Add Mul IntegerConv+Add"}));
  EXPECT_TRUE(agree(net.run(), net.run({.optimize = false}), 1e-6));
}

TEST(Quantized, MatMulIntegerTakesStacksAndZeroPointsByRow) {
  const auto bytes = [](const Shape& shape, std::vector<std::uint8_t> values) {
    return Tensor::own(shape, std::move(values));
  };
  expect("MatMulInteger",
         {bytes({2, 2}, {1, 2, 3, 255}), bytes({2, 2, 1}, {1, 0, 5, 255}), bytes({2}, {1, 3}),
          bytes({2, 1, 1}, {0, 5})},
         {}, Tensor::own({2, 2, 1}, std::vector<std::int32_t>{0, 0, 250, 63000}));
  expect_refusal("MatMulInteger", {bytes({2}, {1, 2}), row({1, 2})}, {}, "uint8 or int8");
  expect_refusal("MatMulInteger", {bytes({2}, {1, 2}), bytes({2, 1}, {1, 2}), {}, bytes({3}, {1, 2, 3})}, {},
                 "zero points");
}

TEST(Quantized, ABadScaleNamesItsNode) {
  const Tensor x = Tensor::own({1, 1, 1, 1}, std::vector<std::uint8_t>{1});
  const Tensor zero = Tensor::own({}, std::vector<std::uint8_t>{0});
  const Tensor one = floats({}, {1});
  for (const std::size_t place : {1U, 4U, 6U}) {
    std::vector inputs{x, one, zero, x, one, zero, one, zero};
    for (const float scale :
         {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()}) {
      inputs[place] = floats({}, {scale});
      expect_refusal("QLinearConv", inputs, {}, "must be finite");
    }
    inputs[place] = row({1, 1});
    expect_refusal("QLinearConv", inputs, {}, place == 4 ? "shape 1" : "the scale is 2");
  }
  expect_refusal("QLinearConv", {x, one}, {}, "2 inputs");
  expect_refusal("com.microsoft:QLinearGlobalAveragePool", {x, one, zero, one, zero}, {{"channels_last", 1}},
                 "channels_last");
}

TEST(Quantized, ABadScaleOfADynamicProductNamesItsNode) {
  const Tensor bytes = Tensor::own({1, 1}, std::vector<std::uint8_t>{1});
  const Tensor one = floats({}, {1});
  for (const Tensor& scale : {row({INFINITY}), row({NAN}), floats({2, 1, 1}, {1, 1})}) {
    expect_refusal("com.microsoft:DynamicQuantizeMatMul", {counting({1, 1}), bytes, scale}, {}, "scale");
    expect_refusal("com.microsoft:MatMulIntegerToFloat", {bytes, bytes, scale, one}, {}, "scale");
    expect_refusal("com.microsoft:MatMulIntegerToFloat", {bytes, bytes, one, scale}, {}, "scale");
  }
}

TEST(Quantized, WeightsMayHaveOneZeroPointForManyScales) {
  QuantizedNet net;
  const Name y = net.op("QLinearMatMul",
                        {net.input(Tensor::own({1, 1}, std::vector<std::uint8_t>{2})), net.scalar(1),
                         net.zero(0), net.constant(Tensor::own({1, 2}, std::vector<std::uint8_t>{4, 6})),
                         net.constant(row({1, 2})), net.zero(1), net.scalar(1), net.zero(0)});
  EXPECT_TRUE(agree(net.result(y), Tensor::own({1, 2}, std::vector<std::uint8_t>{6, 20})));
}

TEST(Quantized, AConcatJoinsBytesOfAnyScales) {
  QuantizedNet net;
  const Name x = net.qdq(net.random_input({1, 8, 5, 5}), 0x1p-6F);
  const Name y = net.qdq(net.op("Conv", {x, net.filter({9, 8, 1, 1})}), 0x1p-5F);
  const Name joined = net.op("Concat", {x, y, net.weights({1, 2, 5, 5}), x}, {{"axis", 1}});
  net.output(net.op("QuantizeLinear", {joined, net.scalar(0x1p-6F), net.zero()}));
  EXPECT_EQ(net.steps().find("DequantizeLinear"), std::string::npos) << net.steps();
  expect_exact(net);
}

TEST(Quantized, ResizeInterpolatesBytes) {
  QuantizedNet net;
  const Name x = net.input(Tensor::own({1, 2}, std::vector<std::int8_t>{-100, 1}));
  EXPECT_TRUE(agree(net.result(net.op("Resize", {x, "", "", net.list({1, 4})}, {{"mode", "linear"}})),
                    Tensor::own({1, 4}, std::vector<std::int8_t>{-100, -75, -24, 1})));
}

TEST(Quantized, DynamicQuantizationFollowsAnyLayout) {
  QuantizedNet net;
  const Name x = net.op("Transpose", {net.random_input({1, 5, 6, 20})}, {{"perm", Shape{0, 3, 1, 2}}});
  net.node("DynamicQuantizeLinear", {x}, {"q", "", "zero"});
  net.output(net.op("ConvInteger", {"q", net.constant(net.bytes({1, 20, 5, 6})), "zero"}));
  EXPECT_EQ(net.steps(), "DynamicQuantizeLinear ConvInteger");
  for (const Index step : {1, 2}) {
    const Name part = net.op("Slice", {x, net.list({1}), net.list({12}), net.list({1}), net.list({step})});
    net.output(net.op("DynamicQuantizeLinear", {part}));
  }
  expect_exact(net);
}

TEST(Quantized, AnLstmTakesItsWeightsAsFloats) {
  QuantizedNet net(true);
  const Name x = net.random_input({3, 1, 5});
  const Name w = net.constant(net.bytes({1, 5, 8}));
  const Name r = net.constant(net.bytes({1, 2, 8}));
  const Name scale = net.constant(row({0x1p-7F}));
  const Name zero = net.constant(net.levels<std::int8_t>({1}, 3, 3));
  const auto as_floats = [&](const Name& bytes) {
    return net.op("Transpose", {net.op("DequantizeLinear", {bytes, scale, zero})},
                  {{"perm", Shape{0, 2, 1}}});
  };
  net.node("com.microsoft:DynamicQuantizeLSTM", {x, w, r, "", "", "", "", "", scale, zero, scale, zero},
           {"", "last"}, {{"hidden_size", 2}});
  net.node("LSTM", {x, as_floats(w), as_floats(r)}, {"", "expected"}, {{"hidden_size", 2}});
  net.output("last");
  net.output("expected");
  const std::vector<Tensor> outputs = net.run();
  EXPECT_TRUE(agree(outputs[0], outputs[1]));
}

TEST(Quantized, FloatIsTakenOnlyWhereAllowedAndFaster) {
  QuantizedNet net;
  const Name x = net.qdq(net.random_input({1, 32, 24, 24}), 0x1p-6F);
  net.output(net.op("Conv", {x, net.filter({32, 32, 3, 3})}, {{"pads", Shape{1, 1, 1, 1}}}));
  const auto is_integer = [&](bool allow_float) {
    const Plan plan = checked(net.model().plan({.isa = "scalar", .allow_float = allow_float}));
    return std::ranges::count(plan.layers(), "int8 direct", &LayerInfo::algorithm) == 1;
  };
  EXPECT_TRUE(is_integer(false));
  EXPECT_FALSE(is_integer(true));
  EXPECT_TRUE(agree(net.run({.isa = "scalar", .allow_float = true}), net.run(), 1e-4));
}

TEST(Quantized, WeightsArePackedOnceForAllShapes) {
  QuantizedNet net;
  const Name x = net.qdq(net.input(net.random({1, 8}), {-1, 8}), 0x1p-6F);
  net.output(net.op("MatMul", {x, net.filter({8, 8}, 1)}));
  net.output(net.op("Gemm", {x, net.filter({8, 8}, 1)}, {{"alpha", 2.0}}));
  const auto model = load_inside(net);
  const Program first = compile(model, {});
  const std::vector inputs{net.random({5, 8})};
  const Program second = recompile(first, inputs);
  EXPECT_EQ(model->packed_weights.size(), 2U);
}

}  // namespace
}  // namespace tilefold::test
