// Zero, negative and denormal scales, against the specification's formulas in double precision.
#include <algorithm>
#include <cmath>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

/// A factor that takes the scales in these tests into the denormals, where powers of two stay exact.
constexpr float denormalizing = 0x1p-126F;

Tensor random_bytes(Builder& net, const Shape& shape, Index low = 0, Index high = 255) {
  std::vector<std::uint8_t> values(net.random(shape).values<float>().size());
  for (std::uint8_t& value : values) value = static_cast<std::uint8_t>(net.between(low, high));
  return Tensor::own(shape, std::move(values));
}

Tensor byte_scalar(int value) { return Tensor::own<std::uint8_t>({}, {static_cast<std::uint8_t>(value)}); }

/// 0 / 0 gives the lowest level.
std::uint8_t level_of(double x, double scale, int zero) {
  const double level = std::nearbyint(x / scale) + zero;
  return static_cast<std::uint8_t>(std::isnan(level) ? 0 : std::clamp(level, 0.0, 255.0));
}

void expect_in_both_modes(const Builder& net, const std::vector<Tensor>& expected) {
  EXPECT_TRUE(agree(net.run({.threads = 2}), expected, 0)) << net.steps();
  EXPECT_TRUE(agree(net.run({.optimize = false}), expected, 0)) << "unoptimised";
}

TEST(Scales, ConversionsTakeAnyFiniteOne) {
  const std::vector<float> scales{0, -0.5F, 0x1p-140F, 0x1p100F};
  for (const bool computed : {false, true}) {
    for (const float scale : scales) {
      const std::vector<float> x{3 * scale, -7 * scale, 0, 1, -1};
      std::vector<std::uint8_t> levels;
      std::vector<float> restored;
      for (const float number : x) {
        levels.push_back(level_of(number, scale, 9));
        restored.push_back(static_cast<float>(levels.back() - 9) * scale);
      }
      Builder net;
      const Name s = computed ? net.input(floats({}, {scale})) : net.scalar(scale);
      const Name q = net.op("QuantizeLinear", {net.input(row(x)), s, net.constant(byte_scalar(9))});
      net.output(q);
      net.output(net.op("DequantizeLinear", {q, s, net.constant(byte_scalar(9))}));
      expect_in_both_modes(net, {typed(DataType::uint8, levels), row(restored)});
    }
  }
}

TEST(Scales, AxesAndBlocksMixAllKinds) {
  const Tensor levels = Tensor::own<std::int8_t>({2, 4}, {1, -2, 3, 4, 5, 6, -7, 8});
  const float tiny = 0x1p-140F;
  const auto check = [&](const Tensor& scales, int block, const std::vector<float>& expected) {
    const Builder net = single(21, "DequantizeLinear", {levels, scales}, {{"block_size", block}});
    expect_in_both_modes(net, {floats({2, 4}, expected)});
  };
  check(row({0, -1, tiny, 2}), 0, {0, 2, 3 * tiny, 8, 0, -6, -7 * tiny, 16});
  check(floats({2, 2}, {-1, 0, tiny, 2}), 2, {-1, 2, 0, 0, 5 * tiny, 6 * tiny, -14, 16});
}

/// A pointwise QDQ convolution of 5 channels to 4, and a Clip.
void check_qdq_layer(float x_scale, const std::vector<float>& w_scales, float y_scale, float low,
                     float high) {
  SCOPED_TRACE(testing::Message() << "scales " << x_scale << ", " << w_scales[0] << ", " << y_scale);
  constexpr Index pixels = 12;
  Builder net;
  const Tensor x = random_bytes(net, {1, 5, 3, 4}, 90, 110), w = random_bytes(net, {4, 5, 1, 1}, 0, 7);
  const std::vector<std::int32_t> bias{40, -30, 20, -10};
  std::vector<float> bias_scales;
  std::vector<std::uint8_t> expected;
  for (std::size_t channel = 0; channel < 4; ++channel) {
    bias_scales.push_back(x_scale * w_scales[channel]);
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      double sum = bias[channel];
      for (std::size_t c = 0; c < 5; ++c)
        sum +=
            (x.values<std::uint8_t>()[c * pixels + pixel] - 100) * w.values<std::uint8_t>()[channel * 5 + c];
      const double clipped = std::min<double>(std::max<double>(sum * x_scale * w_scales[channel], low), high);
      expected.push_back(level_of(clipped, y_scale, 120));
    }
  }
  const auto per_channel = [&](const Tensor& levels, const std::vector<float>& scales) {
    return net.op("DequantizeLinear", {net.constant(levels), net.constant(row(scales))}, {{"axis", 0}});
  };
  Name y = net.op("DequantizeLinear", {net.input(x), net.scalar(x_scale), net.constant(byte_scalar(100))});
  y = net.op("Conv", {y, per_channel(w, w_scales), per_channel(Tensor::own({4}, bias), bias_scales)});
  y = net.op("Clip", {y, net.scalar(low), net.scalar(high)});
  net.output(net.op("QuantizeLinear", {y, net.scalar(y_scale), net.constant(byte_scalar(120))}));
  EXPECT_TRUE(says(net.steps(), {"IntegerConv"}));
  expect_in_both_modes(net, {Tensor::own({1, 4, 3, 4}, expected)});
}

TEST(Scales, AnIntegerLayerKeepsItsKernel) {
  const std::vector<float> pruned{0.25F, 0, -0.125F, 0x1p-135F};
  for (const float x_scale : {0.5F, -0.5F, 0.0F}) {
    for (const float y_scale : {0.25F, -0.25F}) {
      check_qdq_layer(x_scale, pruned, y_scale, -3, 9);
      check_qdq_layer(x_scale, pruned, y_scale, 2, 1);
    }
  }
  const std::vector<float> live{0.25F, 0.5F, -0.125F, 0};
  check_qdq_layer(0.5F, live, 0, -3, 9);
  check_qdq_layer(0.5F * denormalizing, live, -0.25F * denormalizing, -1, 1);
}

TEST(Scales, OperatorsTakeAProductOfScalesThatIsDenormal) {
  const Tensor x = Tensor::own<std::uint8_t>({1, 1, 1, 2}, {3, 9}),
               w = Tensor::own<std::uint8_t>({1, 1, 1, 1}, {2});
  const Tensor zero = byte_scalar(0), bias = Tensor::own<std::int32_t>({1}, {-2});
  for (const auto& [x_scale, w_scale] :
       {std::pair{0x1p-70F, 0x1p-70F}, {0x1p-140F, 1.0F}, {-1.0F, -0x1p-140F}}) {
    const Builder net = single(
        19, "QLinearConv",
        {x, floats({}, {x_scale}), zero, w, floats({}, {w_scale}), zero, floats({}, {0x1p-139F}), zero, bias},
        {});
    EXPECT_TRUE(agree(net.run()[0], Tensor::own<std::uint8_t>({1, 1, 1, 2}, {2, 8}))) << x_scale;
  }
}

TEST(Scales, OperatorsBetweenConversionsSeeTheNumbers) {
  const Tensor x = Tensor::own<std::uint8_t>({1, 1, 4}, {10, 30, 50, 24});
  const auto check = [&](const char* op, const std::vector<Attr>& attrs, float scale,
                         std::vector<std::uint8_t> y) {
    Builder net;
    const Name s = net.scalar(scale), zero = net.constant(byte_scalar(20));
    const Name result = net.op(op, {net.op("DequantizeLinear", {net.input(x), s, zero})}, attrs);
    net.output(net.op("QuantizeLinear", {result, s, zero}));
    const Shape shape{1, 1, std::ssize(y)};
    expect_in_both_modes(net, {Tensor::own(shape, std::move(y))});
  };
  const std::vector<Attr> pairs{{"kernel_shape", Shape{2}}};
  for (const float size : {0.5F, 0.25F * denormalizing}) {
    check("MaxPool", pairs, size, {30, 50, 50});
    check("MaxPool", pairs, -size, {10, 30, 24});
    check("AveragePool", pairs, -size, {20, 40, 37});
    check("Relu", {}, -size, {10, 20, 20, 20});
    check("Concat", {{"axis", 2}}, -size, {10, 30, 50, 24});
    check("Transpose", {{"perm", Shape{1, 0, 2}}}, -size, {10, 30, 50, 24});
  }
  check("Transpose", {{"perm", Shape{1, 0, 2}}}, 0, {0, 0, 0, 0});
}

TEST(Scales, EachMatrixOfAStackMayHaveItsOwn) {
  const auto bytes = [](const Shape& shape, std::vector<std::uint8_t> values) {
    return Tensor::own(shape, std::move(values));
  };
  expect("QLinearMatMul",
         {bytes({2, 1, 2}, {1, 2, 3, 4}), floats({2, 1, 1}, {1, -2}), bytes({2, 1, 1}, {0, 1}),
          bytes({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), floats({2, 1, 2}, {1, 0, 1, 2}),
          bytes({2, 1, 2}, {0, 0, 5, 5}), floats({}, {1}), byte_scalar(100)},
         {}, bytes({2, 1, 2}, {107, 100, 88, 56}));
}

TEST(Scales, LowBitWeightsTakeAnyFiniteOnes) {
  for (const std::vector<float>& scales : {std::vector{-0.5F, 0.0F, 2.0F}, {0x1p-140F, -0x1p-141F, 0}}) {
    Builder net(21);
    const Name w = net.constant(Tensor::own<std::int8_t>({2, 3}, {1, 2, 3, -4, 5, 6}));
    const Name a = net.input(floats({1, 2}, {8, 1}));
    net.output(net.op("MatMul", {a, net.op("DequantizeLinear", {w, net.constant(row(scales))})}));
    expect_in_both_modes(net, {floats({1, 3}, {4 * scales[0], 21 * scales[1], 30 * scales[2]})});
  }
}

TEST(Scales, TheRunAfterATinyOneFlushesAgain) {
  Builder net;
  const Name scale = net.input(floats({}, {0x1p-140F}));
  const Name y = net.op("DequantizeLinear", {net.input(byte_scalar(1)), scale});
  net.output(
      net.op("Mul", {net.op("Mul", {y, net.input(floats({}, {1}))}), net.input(floats({}, {0x1p100F}))}));
  Session session = checked(checked(net.model().plan()).session());
  std::vector<Tensor> inputs = net.samples();
  EXPECT_EQ(checked(session.run(inputs))[0].values<float>()[0], 0x1p-40F);
#if defined(__SSE2__) || defined(__aarch64__)
  inputs[0] = floats({}, {1});
  inputs[2] = floats({}, {0x1p-140F});
  EXPECT_EQ(checked(session.run(inputs))[0].values<float>()[0], 0);
#endif
}

TEST(Scales, TheDivisionHasThePrecisionThatIsAskedFor) {
  const Tensor zero = Tensor::own<std::int16_t>({}, {0});
  const auto check = [&](const Tensor& x, const Tensor& scale, const std::vector<Attr>& attrs,
                         std::int16_t y) {
    expect("QuantizeLinear", {x, scale, zero}, attrs, Tensor::own<std::int16_t>({1}, {y}), 28);
  };
  // In float16, 2049 is 2048, and the quotient 682.67 is 682.5.
  check(row({2049}), floats({}, {3}), {}, 683);
  check(row({2049}), floats({}, {3}), {{"precision", 10}}, 682);
  check(row({2049}), typed<std::uint16_t>(DataType::float16, {0x4200}), {}, 682);
  check(Tensor::own<std::int32_t>({1}, {41'943'041}), Tensor::own<std::int32_t>({}, {1 << 24}), {}, 3);
}

void check_dynamic_quantization(const std::vector<float>& x, float scale, int zero,
                                const std::vector<std::uint8_t>& y) {
  Builder net;
  const Index k = std::ssize(x);
  const Name input = net.input(floats({1, k}, x));
  net.node("DynamicQuantizeLinear", {input}, {"q", "scale", "zero"});
  for (const char* name : {"q", "scale", "zero"}) net.output(name);
  const Name ones = net.constant(Tensor::own({k, 1}, std::vector<std::int8_t>(x.size(), 1)));
  const Name sums = net.op("Cast", {net.op("MatMulInteger", {"q", ones, "zero"})}, {{"to", 1}});
  net.output(net.op("Mul", {sums, net.op("Mul", {"scale", net.scalar(0.5F)})}));
  net.output(net.op("com.microsoft:DynamicQuantizeMatMul", {input, ones, net.scalar(0.5F)}));
  double sum = 0;
  for (const float number : x) sum += number;
  const Tensor half = floats({1, 1}, {static_cast<float>(sum / 2)});
  expect_in_both_modes(net, {Tensor::own({1, k}, y), floats({}, {scale}), byte_scalar(zero), half, half});
}

TEST(DynamicQuantization, TakesEmptyAndTinyRanges) {
  check_dynamic_quantization({0, -0.0F, 0}, 1, 0, {0, 0, 0});
  check_dynamic_quantization({}, 1, 0, {});
  for (const float step : {0x1p-100F, 0x1p-128F, 0x1p-145F})
    check_dynamic_quantization({-55 * step, 200 * step, step}, step, 55, {0, 255, 56});
}

}  // namespace
}  // namespace tilefold::test
