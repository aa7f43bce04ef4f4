// Means and variances: over long axes in every layout, and those that BatchNormalization takes of its batch.
#include <cmath>

#include "core/arithmetic.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

Tensor filled_with(const Shape& shape, float value) {
  return floats(shape, std::vector(static_cast<std::size_t>(checked_product(shape)), value));
}

TEST(LongAxes, AveragesAreAccurateInEitherLayout) {
  constexpr Index side = 256;
  const std::vector<std::pair<const char*, std::vector<Attr>>> averages{
      {"GlobalAveragePool", {}},
      {"ReduceMean", {{"axes", Shape{2, 3}}}},
      {"AveragePool", {{"kernel_shape", Shape{side, side}}}}};
  for (const auto& [op, attrs] : averages) {
    for (const bool channels_last : {false, true}) {
      Builder net(13);
      Name x =
          net.input(filled_with(channels_last ? Shape{1, side, side, 2} : Shape{1, 2, side, side}, 0.7F));
      if (channels_last) x = net.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}});
      net.output(net.op(op, {x}, attrs));
      EXPECT_TRUE(agree(net.run()[0], filled_with({1, 2, 1, 1}, 0.7F), 2e-6)) << op << " " << channels_last;
    }
  }
}

TEST(LongAxes, ADepthwiseFilterMayBeVeryLong) {
  constexpr Index taps = 40000;
  const Builder net =
      single(19, "Conv", {filled_with({1, 2, taps}, 0.7F), filled_with({2, 1, taps}, 1)}, {{"group", 2}});
  EXPECT_TRUE(agree(net.run()[0], filled_with({1, 2, 1}, 0.7F * taps), 2e-5));
}

TEST(LongAxes, ManyWindowsMayOverlap) {
  constexpr Index taps = 3000;
  const auto middle = [](const Builder& net) {
    return net.run()[0].values<float>()[taps - 1] / (0.1F * taps);
  };
  EXPECT_NEAR(middle(single(19, "ConvTranspose",
                            {filled_with({1, 1, taps}, 0.1F), filled_with({1, 1, taps}, 1)}, {})),
              1, 5e-6);
  constexpr Index block = 1000;
  const Builder folded = single(
      19, "Col2Im",
      {filled_with({1, block, block}, 0.1F), integers({1}, {2 * block - 1}), integers({1}, {block})}, {});
  EXPECT_NEAR(folded.run()[0].values<float>()[block - 1] / (0.1F * block), 1, 2e-7);
}

TEST(LongAxes, ALowBitProductMayBeVeryDeep) {
  constexpr Index depth = 1 << 18;
  const Tensor levels = Tensor::own({1, depth / 32, 16}, std::vector<std::uint8_t>(depth / 2, 0x99));
  const Builder net = single(19, "com.microsoft:MatMulNBits",
                             {filled_with({1, depth}, 0.1F), levels, filled_with({depth / 32}, 1)},
                             {{"K", int{depth}}, {"N", 1}, {"block_size", 32}});
  EXPECT_TRUE(agree(net.run()[0], filled_with({1, 1}, 0.1F * depth), 1e-5));
}

TEST(LongAxes, AFlatImageNormalizesToItsBias) {
  for (const Index channels : {2, 8}) {
    const Shape shape{1, channels, 37, 41};
    const std::vector inputs{filled_with(shape, 100.1F), filled_with({channels}, 1),
                             filled_with({channels}, 2)};
    expect("InstanceNormalization", inputs, {}, filled_with(shape, 2));
    expect("LayerNormalization", {inputs[0], filled_with({41}, 1), filled_with({41}, 2)}, {{"axis", 1}},
           filled_with(shape, 2));
  }
}

TEST(LogSoftmax, KeepsTheDistanceOfANearCertaintyFromOne) {
  const Tensor y = single(19, "LogSoftmax", {row({-60, 0, -60})}, {}).run()[0];
  EXPECT_NEAR(y.values<float>()[1] / (-2 * std::exp(-60.0)), 1, 1e-6);
  expect("LogSoftmax", {row({5, 5})}, {}, filled_with({2}, -std::log(2.0F)));
}

struct TrainedBatch {
  TrainedBatch(const Shape& shape, Builder& net)
      : x(net.random(shape, 3, 5)), channels(shape.size() > 1 ? shape[1] : 1) {
    for (Tensor& parameter : held) parameter = net.random({channels}, 0.5F, 2);
    inputs = {net.input(x), net.constant(held[0]), net.constant(held[1]), net.constant(held[2]),
              net.input(held[3])};
  }

  /// Y, the running mean and variance for a momentum of 0.75, and the batch's own.
  [[nodiscard]] std::vector<Tensor> expected() const {
    const std::span<const float> values = x.values<float>();
    const Index plane = std::ssize(values) / x.shape()[0] / channels;
    const auto size = static_cast<double>(x.shape()[0] * plane);
    std::vector<float> y(values.size());
    std::vector<float> statistics[4];
    for (Index c = 0; c < channels; ++c) {
      const auto each = [&](const auto& visit) {
        for (Index i = 0; i < std::ssize(values); ++i) {
          if (i / plane % channels == c) visit(i);
        }
      };
      const auto own = [&](std::size_t index) { return held[index].values<float>()[c]; };
      double mean = 0;
      double variance = 0;
      each([&](Index i) { mean += values[i] / size; });
      each([&](Index i) { variance += std::pow(values[i] - mean, 2) / size; });
      each([&](Index i) {
        y[i] = static_cast<float>((values[i] - mean) / std::sqrt(variance + 1e-5) * own(0) + own(1));
      });
      const double results[] = {0.75 * own(2) + mean / 4, 0.75 * own(3) + variance / 4, mean, variance};
      for (std::size_t i = 0; i < 4; ++i) statistics[i].push_back(static_cast<float>(results[i]));
    }
    return {floats(x.shape(), y), row(statistics[0]), row(statistics[1]), row(statistics[2]),
            row(statistics[3])};
  }

  Tensor x;
  Index channels;
  Tensor held[4];
  Names inputs;
};

TEST(BatchStatistics, NormalizeAndUpdateTheRunningOnes) {
  for (const Shape& shape :
       {Shape{9}, Shape{7, 3}, Shape{2, 3, 5}, Shape{3, 10, 13, 12}, Shape{2, 2, 3, 2, 3}}) {
    for (const auto& [opset, outputs_read] :
         {std::pair(15, 1U), std::pair(15, 3U), std::pair(9, 1U), std::pair(6, 5U)}) {
      SCOPED_TRACE(testing::Message() << to_string(shape) << " at opset " << opset << ", " << outputs_read);
      Builder net(opset);
      const TrainedBatch layer(shape, net);
      Names outputs{"y", "running_mean", "running_variance", "mean", "variance"};
      std::vector<Attr> attrs{{"momentum", 0.75}};
      if (opset >= 14) attrs.emplace_back("training_mode", 1);
      if (opset >= 14) outputs.resize(3);
      net.node("BatchNormalization", layer.inputs, outputs, attrs);
      for (const Name& output : std::span(outputs).first(outputs_read)) net.output(output);
      std::vector<Tensor> expected = layer.expected();
      expected.resize(outputs_read);
      EXPECT_TRUE(agree(net.run(), expected));
      EXPECT_TRUE(agree(net.run({.optimize = false}), expected));
    }
  }
}

TEST(BatchStatistics, AreNeverFoldedIntoAConvolution) {
  Builder net(15);
  const Name x = net.conv(net.random_input({2, 3, 5, 5}), {4, 3, 3, 3});
  const Name held = net.constant(filled_with({4}, 0.7F));
  net.result(net.op("BatchNormalization", {x, held, held, held, held}, {{"training_mode", 1}}));
  EXPECT_TRUE(says(net.steps(), {"Conv BatchNormalization"}));
}

TEST(BatchStatistics, AreNoOutputsOfInference) {
  Builder net(15);
  net.node("BatchNormalization", TrainedBatch({2, 3}, net).inputs, {"y", "mean", "variance"});
  net.output("mean");
  EXPECT_TRUE(says(net.error(), {"no output 1"}));
}

TEST(Statistics, MeanVarianceNormalizationTakesAnEpsilonFromOpset29) {
  const std::vector<Attr> attrs{{"axes", Shape{0}}, {"epsilon", 2.0}};
  expect("MeanVarianceNormalization", {row({1, 5})}, attrs, row({-0.5, 0.5}), 29);
  expect_refusal("MeanVarianceNormalization", {row({1, 5})}, attrs, "'epsilon'", 28);
}

TEST(Statistics, LayerNormalizationGivesThemInTheStashType) {
  Builder net(17);
  net.node("LayerNormalization", {net.input(row({1, 5})), net.constant(row({1, 1}))}, {"y", "mean"},
           {{"stash_type", 16}});
  net.output("mean");
  EXPECT_TRUE(agree(net.run()[0], typed<std::uint16_t>(DataType::bfloat16, {0x4040})));
  expect_refusal("LayerNormalization", {row({1, 5}), row({1, 1})}, {{"stash_type", 6}}, "'stash_type'");
}

TEST(Gemm, TransposesTheLastTwoAxesOfA) {
  expect("Gemm", {counting({2, 2, 2}), floats({2, 1}, {1, 10}), floats({2, 1, 1}, {100, 200})},
         {{"transA", 1}, {"alpha", 2.0}}, floats({2, 2, 1}, {140, 162, 328, 350}), 29);
}

}  // namespace
}  // namespace tilefold::test
