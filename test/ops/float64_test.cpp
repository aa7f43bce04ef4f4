// Each layer computes float64 in float64.
#include <cmath>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

/// An input is random floats of a shape, or is given, or is omitted.
struct DoubleOperand {
  DoubleOperand() = default;
  DoubleOperand(std::initializer_list<Index> sizes) : shape(sizes) {}
  DoubleOperand(Tensor tensor) : given(std::move(tensor)) {}

  Shape shape;
  Tensor given;
};

struct DoubleLayer {
  const char* op;
  std::vector<DoubleOperand> inputs;
  std::vector<Attr> attrs{};
  int opset = 22;

  /// The outputs in `T`, when each random input has moved by `step` along a fixed direction.
  template <class T>
  [[nodiscard]] std::vector<double> run(double step = 0, const Options& options = {}) const {
    Builder draws;
    std::vector<Tensor> tensors;
    for (const DoubleOperand& input : inputs) {
      tensors.push_back(input.given);
      if (input.shape.empty()) continue;
      const Tensor start = draws.random(input.shape, 0.1F, 0.9F);
      const Tensor direction = draws.random(input.shape);
      std::vector<T> values(start.values<float>().size());
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = static_cast<T>(start.values<float>()[i] + step * direction.values<float>()[i]);
      tensors.back() = Tensor::own(input.shape, values);
    }
    const Tensor output = single(opset, op, tensors, attrs).run(options)[0];
    return {output.values<T>().begin(), output.values<T>().end()};
  }
};

double relative_distance(const std::vector<double>& a, const std::vector<double>& b) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    error += std::pow(a.at(i) - b[i], 2);
    norm += b[i] * b[i];
  }
  return std::sqrt(error / norm);
}

/// The float32 kernels, which share no loop with these, vouch for the formula. A slope over a step that
/// float32 cannot resolve vouches for the precision, of the constants too.
void check_doubles(const std::vector<DoubleLayer>& layers) {
  for (const DoubleLayer& layer : layers) {
    SCOPED_TRACE(testing::Message() << layer.op << ", case " << &layer - layers.data());
    const std::vector<double> y = layer.run<double>();
    EXPECT_LT(relative_distance(layer.run<float>(), y), 1e-5);
    EXPECT_EQ(layer.run<double>(0, {.threads = 1, .optimize = false}), y);
    const auto slope = [&](double step) {
      std::vector<double> moved = layer.run<double>(step);
      for (std::size_t i = 0; i < y.size(); ++i) moved[i] = (moved[i] - y[i]) / step;
      return moved;
    };
    EXPECT_LT(relative_distance(slope(1e-10), slope(1e-6)), 1e-3);
  }
}

TEST(Float64, Products) {
  check_doubles(
      {{"Gemm", {{3, 4}, {4, 5}}},
       {"Gemm", {{4, 3}, {5, 4}, {3, 1}}, {{"transA", 1}, {"transB", 1}, {"alpha", 0.3}, {"beta", 2.0}}},
       {"Gemm", {{2, 4, 3}, {4, 5}, {5}}, {{"transA", 1}}, 29},
       {"MatMul", {{2, 3, 4}, {4, 5}}},
       {"com.microsoft:FusedMatMul", {{3, 4}, {5, 4}}, {{"transB", 1}, {"alpha", 0.3}}},
       {"com.microsoft:FusedGemm", {{3, 4}, {4, 5}}, {{"activation", "Tanh"}}},
       {"Einsum", {{3, 4}, {5, 4}}, {{"equation", "ik,jk->j"}}},
       {"Det", {{2, 3, 3}}}});
}

TEST(Float64, GemmKeepsWhatCancels) {
  const auto matrix = [](const Shape& shape, const std::vector<double>& values) {
    return Tensor::own(shape, values);
  };
  expect("Gemm", {matrix({1, 2}, {1, 1}), matrix({2, 1}, {1e12 + 1, -1e12})}, {}, matrix({1, 1}, {1}));
  expect_refusal("Gemm", {matrix({1, 1}, {1}), floats({1, 1}, {1})}, {}, "mix float64 and float32");
}

TEST(Float64, Convolutions) {
  const Attr strides{"strides", Shape{2, 1}};
  const Attr dilations{"dilations", Shape{1, 2}};
  const Attr pads{"pads", Shape{1, 0, 2, 1}};
  check_doubles({{"Conv", {{2, 2, 7}, {3, 2, 3}}, {{"auto_pad", "SAME_LOWER"}}},
                 {"Conv", {{2, 4, 6, 7}, {6, 2, 3, 2}, {6}}, {strides, dilations, pads, {"group", 2}}},
                 {"Conv", {{1, 2, 3, 4, 5}, {2, 2, 2, 2, 3}, {2}}},
                 {"com.microsoft:FusedConv", {{1, 2, 4, 4}, {2, 2, 1, 1}}, {{"activation", "Sigmoid"}}},
                 {"ConvTranspose",
                  {{2, 4, 3, 4}, {4, 3, 3, 2}, {6}},
                  {strides, dilations, pads, {"group", 2}, {"output_padding", Shape{1, 0}}}},
                 {"ConvTranspose", {{1, 2, 2, 3, 2}, {2, 1, 2, 2, 2}}},
                 {"DeformConv",
                  {{2, 4, 4, 5}, {2, 4, 2, 2}, {2, 16, 3, 4}, {2}, {2, 8, 3, 4}},
                  {{"offset_group", 2}}}});
}

TEST(Float64, PoolsAndSoftmaxes) {
  const Attr window{"kernel_shape", Shape{2, 3}};
  const Tensor labels = integers({2, 2}, {0, 2, 1, 1});
  check_doubles({{"AveragePool", {{1, 2, 4, 5}}, {window}},
                 {"MaxPool", {{1, 2, 4, 5}}, {window}},
                 {"LpPool", {{1, 2, 4, 5}}, {window}},
                 {"GlobalAveragePool", {{1, 2, 4, 5}}},
                 {"Softmax", {{2, 3, 4}}, {{"axis", 1}}},
                 {"Softmax", {{2, 3, 4}}, {}, 11},
                 {"LogSoftmax", {{2, 3, 4}}},
                 {"NegativeLogLikelihoodLoss", {{2, 3, 2}, labels, {3}}},
                 {"SoftmaxCrossEntropyLoss", {{2, 3, 2}, labels, {3}}, {{"reduction", "none"}}}});
}

TEST(Float64, Normalizations) {
  const DoubleOperand image{2, 4, 3, 2};
  check_doubles({{"BatchNormalization", {image, {4}, {4}, {4}, {4}}},
                 {"BatchNormalization", {image, {4}, {4}, {4}, {4}}, {{"training_mode", 1}}},
                 {"InstanceNormalization", {image, {4}, {4}}},
                 {"GroupNormalization", {image, {4}, {4}}, {{"num_groups", 2}}},
                 {"GroupNormalization", {image, {2}, {2}}, {{"num_groups", 2}}, 18},
                 {"LayerNormalization", {image, {3, 2}, {4, 1, 2}}, {{"axis", 2}}},
                 {"RMSNormalization", {{3, 5}, {5}}, {}, 23},
                 {"com.microsoft:SkipLayerNormalization", {{2, 3, 5}, {3, 5}, {5}, {5}, {5}}},
                 {"com.microsoft:SkipSimplifiedLayerNormalization", {{2, 3, 5}, {2, 3, 5}, {5}, {5}}},
                 {"LRN", {image}, {{"size", 2}, {"alpha", 0.7}}},
                 {"LpNormalization", {image}},
                 {"MeanVarianceNormalization", {image}}});
}

TEST(Float64, RecurrentLayers) {
  const Tensor lengths = typed<std::int32_t>(DataType::int32, {3, 0, 2});
  const Attr both{"direction", "bidirectional"};
  const DoubleOperand state{2, 3, 2};
  check_doubles(
      {{"RNN", {{3, 2, 4}, {1, 2, 4}, {1, 2, 2}}, {{"direction", "reverse"}, {"layout", 1}}},
       {"GRU", {{3, 3, 1}, {2, 6, 1}, {2, 6, 2}, {2, 12}, lengths, state}, {both}},
       {"GRU", {{3, 3, 1}, {1, 6, 1}, {1, 6, 2}, {1, 12}}, {{"linear_before_reset", 1}, {"clip", 1.5}}},
       {"LSTM", {{3, 3, 1}, {2, 8, 1}, {2, 8, 2}, {2, 16}, lengths, state, state, {2, 6}}, {both}},
       {"LSTM", {{3, 2, 1}, {1, 8, 1}, {1, 8, 2}}, {{"input_forget", 1}, {"layout", 1}}}});
}

TEST(Float64, LongSumsAreCompensated) {
  constexpr Index count = 1 << 16;
  for (const Index columns : {1, 2}) {
    const Tensor x =
        Tensor::own({count, columns}, std::vector(static_cast<std::size_t>(count * columns), 0.1));
    EXPECT_NEAR(single(13, "ReduceMean", {x}, {{"axes", Shape{0}}}).run()[0].values<double>()[0], 0.1, 1e-15);
  }
}

}  // namespace
}  // namespace tilefold::test
