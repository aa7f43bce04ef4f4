// Operators against values worked out from their definitions.
#include <cmath>
#include <limits>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

TEST(Operators, FunctionsOfOneValueFollowTheirFormulas) {
  struct Case {
    const char* op;
    double (*function)(double);
  };
  const Case cases[] = {
      {"Relu", [](double x) { return std::max(x, 0.0); }},
      {"LeakyRelu", [](double x) { return x < 0 ? x / 100 : x; }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"HardSigmoid", [](double x) { return std::clamp(x / 5 + 0.5, 0.0, 1.0); }},
      {"HardSwish", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"Gelu", [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }},
      {"Tanh", [](double x) { return std::tanh(x); }},
      {"Erf", [](double x) { return std::erf(x); }},
      {"Exp", [](double x) { return std::exp(x); }},
      {"Abs", [](double x) { return std::abs(x); }},
      {"Neg", [](double x) { return -x; }},
      {"Floor", [](double x) { return std::floor(x); }},
      {"Ceil", [](double x) { return std::ceil(x); }},
  };
  const Tensor x = Builder().random({3, 37}, -4, 4);
  for (const Case& test : cases) {
    std::vector<float> expected;
    for (const float value : x.values<float>()) expected.push_back(static_cast<float>(test.function(value)));
    expect(test.op, {x}, {}, floats(x.shape(), expected), 20);

    Builder wide(20);
    const Name y = wide.op(test.op, {wide.op("Cast", {wide.input(x)}, {{"to", 11}})});
    EXPECT_TRUE(agree(wide.result(wide.op("Cast", {y}, {{"to", 1}})), floats(x.shape(), expected)))
        << test.op;
  }
  expect("Sqrt", {row({4, 2.25})}, {}, row({2, 1.5}));
  expect("Log", {row({1, 7.389056F})}, {}, row({0, 2}));
  expect("Gelu", {row({1, -2})}, {{"approximate", "tanh"}}, row({0.841192F, -0.045402F}), 20);
}

TEST(Operators, ClipTakesBoundsEitherWay) {
  const Tensor x = row({-2, 1, 9});
  expect("Clip", {x}, {{"min", 0.0}, {"max", 6.0}}, row({0, 1, 6}), 6);
  expect("Clip", {x, {}, floats({}, {6})}, {}, row({-2, 1, 6}));
  expect("Clip", {x, floats({}, {3}), floats({}, {2})}, {}, row({2, 2, 2}));
  expect("Clip", {list({-5, 5}), integers({}, {-1})}, {}, list({-1, 5}));
}

TEST(Operators, ArithmeticBroadcasts) {
  const Tensor column = floats({2, 1}, {6, -12});
  expect("Add", {column, row({1, 2, 3})}, {}, floats({2, 3}, {7, 8, 9, -11, -10, -9}));
  expect("Sub", {row({1, 2, 3}), column}, {}, floats({2, 3}, {-5, -4, -3, 13, 14, 15}));
  expect("Div", {column, row({1, 2, 3})}, {}, floats({2, 3}, {6, 3, 2, -12, -6, -4}));
  expect("Max", {column, row({1, 7}), floats({}, {2})}, {}, floats({2, 2}, {6, 7, 2, 7}));
  expect("Min", {list({1, 9}), list({4}), list({2, 3})}, {}, list({1, 3}));
  expect("Sum", {row({1, 2}), row({10}), row({100, 200})}, {}, row({111, 212}));
  expect("PRelu", {column, row({0.5, 2})}, {}, floats({2, 2}, {6, 6, -6, -24}));
  expect("Pow", {row({2, 3}), list({3, 2})}, {}, row({8, 9}));
  expect("Pow", {row({-2, 3}), row({4})}, {}, row({16, 81}));
  expect("Pow", {row({-2, 4}), row({-3, 1.5})}, {}, row({-0.125, 8}));
  expect("Mul", {counting({2, 2}), row({10, 100})}, {{"broadcast", 1}, {"axis", 0}},
         floats({2, 2}, {0, 10, 200, 300}), 6);
  expect("Add", {floats({0, 3}, {}), row({1, 2, 3})}, {}, floats({0, 3}, {}));
  expect_refusal("Add", {row({1, 2}), row({1, 2, 3})}, {}, "do not broadcast");
  expect_refusal("Add", {row({1}), list({1})}, {}, "float32 and int64");
}

TEST(Operators, IntegersAreExact) {
  constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
  constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  expect("Add", {list({big}), list({2})}, {}, list({big + 2}));
  expect("Div", {list({-7, 7, lowest}), list({2, 2, -1})}, {}, list({-3, 3, lowest}));
  expect("Pow", {list({3, -1, 2}), list({39, -3, -1})}, {}, list({4052555153018976267, -1, 0}));
  expect("Mul", {Tensor::own<std::uint8_t>({}, {200}), Tensor::own<std::uint8_t>({}, {2})}, {},
         Tensor::own<std::uint8_t>({}, {144}));
  const Tensor mask = typed<std::uint8_t>(DataType::boolean, {1, 0});
  expect("Equal", {list({big, big + 1}), list({big})}, {}, mask);
  expect("Less", {row({1, 2}), row({2})}, {}, mask);
  expect("Greater", {row({3, 2}), row({2})}, {}, mask);
  expect("Where", {mask, list({big}), list({7, 8})}, {}, list({big, 8}));
  expect("Where", {mask, row({0.1F}), row({7, -1e30F})}, {}, row({0.1F, -1e30F}));
  expect_refusal("Div", {list({1}), list({0})}, {}, "divided by zero");
}

TEST(Operators, CastRoundsAsTheTypesDo) {
  expect("Cast", {row({-1.9F, 2.9F})}, {{"to", 7}}, list({-1, 2}));
  expect("Cast", {row({0.25, 0})}, {{"to", 9}}, typed<std::uint8_t>(DataType::boolean, {1, 0}));
  // Ties go to even, 65520 overflows, and 2^-24 is the least subnormal.
  expect("Cast", {row({1, -2, 2049, 2051, 65519, 65520, 0x1p-24F, 0x1p-25F, 0})}, {{"to", 10}},
         typed<std::uint16_t>(DataType::float16, {0x3c00, 0xc000, 0x6800, 0x6802, 0x7bff, 0x7c00, 1, 0, 0}));
  expect("Cast", {typed<std::uint16_t>(DataType::float16, {0x3e00, 0x8001, 0x7c00})}, {{"to", 1}},
         row({1.5, -0x1p-24F, INFINITY}));
  expect("Cast", {row({1, -3.5})}, {{"to", 16}}, typed<std::uint16_t>(DataType::bfloat16, {0x3f80, 0xc060}));
  expect_refusal("Cast", {row({1})}, {{"to", 8}}, "'to'");
}

TEST(Operators, ViewsRearrange) {
  const Tensor x = counting({2, 3});
  expect("Reshape", {x, list({0, 1, -1})}, {}, counting({2, 1, 3}));
  expect("Reshape", {floats({3, 0}, {}), list({0, 5})}, {{"allowzero", 1}}, floats({0, 5}, {}));
  expect("Flatten", {counting({2, 3, 2})}, {{"axis", -1}}, counting({6, 2}));
  expect("Squeeze", {counting({1, 3, 1})}, {}, counting({3}));
  expect("Squeeze", {counting({1, 3, 1})}, {{"axes", Shape{-1}}}, counting({1, 3}), 11);
  expect("Unsqueeze", {x, list({-1, 0})}, {}, counting({1, 2, 3, 1}));
  expect("Dropout", {x}, {{"ratio", 0.5}}, x, 7);
  expect("Transpose", {x}, {}, floats({3, 2}, {0, 3, 1, 4, 2, 5}));
  expect("Transpose", {integers({2, 2}, {1, 2, 3, 4})}, {}, integers({2, 2}, {1, 3, 2, 4}));
  expect("Slice", {x, list({-1}), list({std::numeric_limits<std::int64_t>::min()}), list({1}), list({-2})},
         {}, floats({2, 2}, {2, 0, 5, 3}));
  expect("Slice", {x}, {{"starts", Shape{1, 1}}, {"ends", Shape{9, -1}}}, floats({1, 1}, {4}), 9);
  expect("Slice", {x, list({2}), list({1}), list({1})}, {}, floats({2, 0}, {}));
  expect("Expand", {floats({2, 1}, {1, 2}), list({1, 1, 2})}, {}, floats({1, 2, 2}, {1, 1, 2, 2}));
  expect("Tile", {floats({2, 1}, {1, 2}), list({2, 2})}, {}, floats({4, 2}, {1, 1, 2, 2, 1, 1, 2, 2}));
  expect("DepthToSpace", {counting({1, 8, 1, 1})}, {{"blocksize", 2}},
         floats({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  expect("DepthToSpace", {counting({1, 4, 1, 2})}, {{"blocksize", 2}, {"mode", "CRD"}},
         floats({1, 1, 2, 4}, {0, 2, 1, 3, 4, 6, 5, 7}));
  expect("SpaceToDepth", {counting({1, 2, 2, 2})}, {{"blocksize", 2}},
         floats({1, 8, 1, 1}, {0, 4, 1, 5, 2, 6, 3, 7}));
  expect("SpaceToDepth", {counting({1, 2, 2, 2})}, {{"blocksize", 2}, {"mode", "CRD"}},
         counting({1, 8, 1, 1}), 28);
  expect_refusal("Reshape", {x, list({4, -1})}, {}, "cannot reshape 2x3");
  expect_refusal("Transpose", {x}, {{"perm", Shape{0, 0}}}, "twice");
}

TEST(Operators, SplitLeavesTheLastPartShort) {
  Builder net;
  net.node("Split", {net.input(counting({5}))}, {"a", "unused", "c"}, {{"num_outputs", 3}});
  net.output("a");
  EXPECT_TRUE(agree(net.result("c"), row({4})));
  EXPECT_TRUE(agree(net.run()[0], row({0, 1})));
}

TEST(Operators, TensorsAreMadeJoinedAndIndexed) {
  const Tensor x = counting({2, 3});
  expect("Shape", {counting({2, 3, 4})}, {{"start", -2}}, list({3, 4}));
  expect("ConstantOfShape", {list({1, 2})}, {{"value", list({7})}}, integers({1, 2}, {7, 7}));
  expect("Concat", {x, floats({2, 0}, {}), floats({2, 1}, {8, 9})}, {{"axis", -1}},
         floats({2, 4}, {0, 1, 2, 8, 3, 4, 5, 9}));
  expect("Gather", {x, integers({}, {-1})}, {{"axis", 1}}, row({2, 5}));
  expect("Gather", {x, integers({1, 2}, {2, -3})}, {{"axis", 1}}, floats({2, 1, 2}, {2, 0, 5, 3}));
  expect_refusal("Gather", {x, integers({}, {2})}, {}, "index 2");
  expect_refusal("Concat", {x, counting({3, 3})}, {{"axis", 1}}, "cannot join");
}

TEST(Operators, PadHasEveryMode) {
  const Tensor x = row({1, 2, 3});
  expect("Pad", {x, list({1, 2}), floats({}, {9})}, {}, row({9, 1, 2, 3, 9, 9}));
  expect("Pad", {x, list({3, 1})}, {{"mode", "reflect"}}, row({2, 3, 2, 1, 2, 3, 2}));
  expect("Pad", {x, list({-1, 2})}, {{"mode", "edge"}}, row({2, 3, 3, 3}));
  expect("Pad", {x, list({4, 1})}, {{"mode", "wrap"}}, row({3, 1, 2, 3, 1, 2, 3, 1}));
  expect("Pad", {x}, {{"pads", Shape{0, 1}}, {"value", 5.0}}, row({1, 2, 3, 5}), 10);
  expect("Pad", {integers({1, 2}, {1, 2}), list({1, 0}), {}, list({0})}, {}, integers({2, 2}, {0, 0, 1, 2}));
}

TEST(Operators, ResizeHasEveryMode) {
  const Tensor x = row({0, 4});
  const Attr linear{"mode", "linear"};
  const auto coordinates = [](const char* mode) { return Attr("coordinate_transformation_mode", mode); };
  expect("Resize", {x, {}, row({2})}, {}, row({0, 0, 4, 4}));
  expect("Resize", {x, {}, row({2})}, {coordinates("asymmetric"), {"nearest_mode", "ceil"}},
         row({0, 4, 4, 4}));
  expect("Resize", {x, {}, row({2})}, {linear}, row({0, 1, 3, 4}));
  expect("Resize", {x, row({}), row({}), list({5})}, {linear, coordinates("align_corners")},
         row({0, 1, 2, 3, 4}), 11);
  expect("Resize", {x, {}, {}, list({1})}, {linear, coordinates("pytorch_half_pixel")}, row({0}));
  expect("Resize", {x, row({0.5, 1.5}), {}, list({3})},
         {linear, coordinates("tf_crop_and_resize"), {"extrapolation_value", 9.0}}, row({2, 4, 9}));
  // Halfway between pixels, the cubic weights are -3/32, 19/32, 19/32 and -3/32.
  expect("Resize", {row({32, 0, 0, 64}), {}, {}, list({1})}, {{"mode", "cubic"}}, row({-9}));
  // At half size, the antialiased linear weights are 1/8, 3/8, 3/8 and 1/8, and edges repeat.
  expect("Resize", {row({8, 0, 16, 0}), {}, row({0.5})}, {linear, {"antialias", 1}}, row({6, 6}));
  expect("Resize", {counting({2, 4}), {}, {}, list({1, 3})}, {{"keep_aspect_ratio_policy", "not_larger"}},
         floats({1, 2}, {0, 2}));
  expect("Upsample", {floats({2, 2}, {0, 2, 4, 6}), row({2, 2})}, {linear},
         floats({4, 4}, {0, 1, 2, 2, 2, 3, 4, 4, 4, 5, 6, 6, 4, 5, 6, 6}), 9);
  // Filters that are longer than their axes, on so many axes that every tap of each would not fit in memory.
  const Tensor mean = floats(Shape(12, 1), {2047.5});
  expect("Resize", {counting(Shape(12, 2)), {}, {}, list(std::vector<std::int64_t>(12, 1))},
         {{"mode", "cubic"}, {"antialias", 1}}, mean);
  expect_refusal("Resize", {x, {}, row({0})}, {}, "'scales'");
  expect_refusal("Resize", {x, {}, row({2})}, {{"mode", "lanczos"}}, "'mode'");
}

TEST(Operators, ReductionsTakeAnyAxes) {
  const Tensor x = counting({2, 3, 2});
  expect("ReduceMean", {x}, {{"axes", Shape{-1}}, {"keepdims", 0}},
         floats({2, 3}, {0.5, 2.5, 4.5, 6.5, 8.5, 10.5}), 13);
  expect("ReduceSum", {x, list({1})}, {}, floats({2, 1, 2}, {6, 9, 24, 27}));
  expect("ReduceSum", {x, list({0, 2})}, {{"keepdims", 0}}, row({14, 22, 30}));
  expect("ReduceSum", {x}, {{"noop_with_empty_axes", 1}}, x);
  expect("ReduceSum", {floats({2, 0}, {}), list({1})}, {}, floats({2, 1}, {0, 0}));
  expect("ReduceMax", {x}, {{"keepdims", 0}}, floats({}, {11}));
  expect("ReduceMin", {list({4, -2, 9})}, {}, list({-2}));
  expect("GlobalAveragePool", {counting({1, 2, 2, 2})}, {}, floats({1, 2, 1, 1}, {1.5, 5.5}));
  expect("GlobalMaxPool", {counting({1, 2, 2, 2})}, {}, floats({1, 2, 1, 1}, {3, 7}));
}

TEST(Operators, SoftmaxChangedItsAxisRuleAtOpset13) {
  const Tensor x = floats({1, 2, 2}, {0, std::log(2.0F), std::log(3.0F), std::log(2.0F)});
  expect("Softmax", {x}, {}, floats({1, 2, 2}, {1 / 3.0F, 2 / 3.0F, 0.6F, 0.4F}), 13);
  expect("Softmax", {x}, {{"axis", 1}}, floats({1, 2, 2}, {0.25, 0.5, 0.75, 0.5}), 13);
  expect("Softmax", {x}, {}, floats({1, 2, 2}, {0.125, 0.25, 0.375, 0.25}), 12);
}

TEST(Operators, SoftmaxTakesManyLinesOfAnyLength) {
  constexpr Index lines = 2101;
  for (const Index size : {1, 2, 3, 8, 9}) {
    for (const int axis : {0, 1}) {
      const Shape shape = axis == 0 ? Shape{size, lines} : Shape{lines, size};
      const Tensor x = Builder().random(shape, 195, 205);  // exp alone would overflow
      const auto at = [&](Index line, Index i) { return axis == 0 ? i * lines + line : line * size + i; };
      const auto power = [&](Index line, Index i) {
        return std::exp(double{x.values<float>()[at(line, i)]});
      };
      std::vector<float> y(static_cast<std::size_t>(lines * size));
      for (Index line = 0; line < lines; ++line) {
        double sum = 0;
        for (Index i = 0; i < size; ++i) sum += power(line, i);
        for (Index i = 0; i < size; ++i) y[at(line, i)] = static_cast<float>(power(line, i) / sum);
      }
      expect("Softmax", {x}, {{"axis", axis}}, floats(shape, y));
    }
  }
}

TEST(Operators, BatchNormalizationIsPerChannel) {
  const std::vector inputs{counting({1, 2, 2}), row({2, 6}), row({10, 20}), row({1, 2}), row({3, 8})};
  expect("BatchNormalization", inputs, {{"epsilon", 1.0}}, floats({1, 2, 2}, {9, 10, 20, 22}));
}

TEST(Operators, PoolsHandlePaddingAndRounding) {
  const Tensor x = line({-1, -2, -3, -4, -5});
  const Attr two{"kernel_shape", Shape{2}};
  const Attr by_two{"strides", Shape{2}};
  expect("MaxPool", {x}, {two, by_two, {"pads", Shape{1, 0}}}, line({-1, -2, -4}));
  expect("MaxPool", {x}, {two, by_two, {"ceil_mode", 1}}, line({-1, -3, -5}));
  expect("MaxPool", {x}, {two, by_two, {"ceil_mode", 1}, {"pads", Shape{1, 1}}}, line({-1, -2, -4}));
  expect("MaxPool", {x}, {two, {"dilations", Shape{3}}, {"pads", Shape{1, 0}}}, line({-3, -1, -2}));
  expect("AveragePool", {x}, {two, by_two, {"auto_pad", "SAME_LOWER"}}, line({-1, -2.5, -4.5}));
  expect("AveragePool", {x}, {two, by_two, {"auto_pad", "SAME_UPPER"}, {"count_include_pad", 1}},
         line({-1.5, -3.5, -2.5}));
  expect("AveragePool", {x}, {two, by_two, {"ceil_mode", 1}, {"count_include_pad", 1}},
         line({-1.5, -3.5, -5}));
  expect("AveragePool", {counting({1, 2, 2, 2})}, {{"kernel_shape", Shape{2, 1}}},
         floats({1, 2, 1, 2}, {1, 2, 5, 6}));
  expect_refusal("MaxPool", {x}, {{"kernel_shape", Shape{6}}}, "does not fit");
}

TEST(Operators, ConvolutionReadsItsAttributes) {
  const Tensor x = line({1, 2, 3, 4});
  const Tensor filter = line({1, 10});
  expect("Conv", {x, filter, row({100})}, {}, line({121, 132, 143}));
  expect("Conv", {x, filter}, {{"auto_pad", "SAME_UPPER"}}, line({21, 32, 43, 4}));
  expect("Conv", {x, filter}, {{"auto_pad", "SAME_LOWER"}, {"dilations", Shape{3}}}, line({20, 30, 41, 2}));
  expect("Conv", {counting({1, 2, 2, 2}), floats({2, 1, 2, 1}, {1, 10, 2, 20})},
         {{"group", 2}, {"pads", Shape{1, 0, 0, 0}}, {"strides", Shape{1, 2}}},
         floats({1, 2, 2, 1}, {0, 20, 80, 128}));
  constexpr Index far = 100'000'000;
  expect("Conv", {x, filter}, {{"pads", Shape{far, far}}, {"strides", Shape{far}}}, line({0, 21, 0}));
  expect_refusal("Conv", {counting({1, 2, 4}), filter}, {}, "2 channels");
  expect_refusal("Conv", {x, filter}, {{"strides", Shape{0}}}, "'strides'");
  expect_refusal("Conv", {x, filter}, {{"sparkle", 1}}, "'sparkle'");
  expect_refusal("Conv", {x, filter}, {{"group", 1.0}}, "'group' must be an integer");
  expect_refusal("Conv", {x}, {}, "1 inputs");
}

TEST(Operators, MatrixProductsBroadcast) {
  const Tensor a = floats({2, 2}, {1, 2, 3, 4});
  const Tensor b = floats({2, 2}, {1, 10, 100, 1000});
  expect("Gemm", {a, b, row({1, 2})}, {{"alpha", 2.0}, {"beta", 3.0}},
         floats({2, 2}, {405, 4026, 809, 8066}));
  expect("Gemm", {a, b, floats({2, 1}, {1, 2})}, {{"transA", 1}, {"transB", 1}},
         floats({2, 2}, {32, 3101, 44, 4202}));
  expect("Gemm", {counting({2, 1, 2}), b, floats({2, 1, 1}, {1, 2})}, {},
         floats({2, 1, 2}, {101, 1001, 304, 3022}), 29);
  expect("MatMul", {counting({2, 1, 2}), b}, {}, floats({2, 1, 2}, {100, 1000, 302, 3020}));
  expect("MatMul", {a, row({1, 10})}, {}, row({21, 43}));
  expect("MatMul", {row({1, 10}), counting({2, 2, 1})}, {}, floats({2, 1}, {10, 32}));
  expect("MatMul", {counting({2, 1, 1, 2}), counting({3, 2, 1})}, {},
         floats({2, 3, 1, 1}, {1, 3, 5, 3, 13, 23}));
  expect("MatMul", {floats({1, 0}, {}), floats({0, 2}, {})}, {}, floats({1, 2}, {0, 0}));
  expect_refusal("MatMul", {a, counting({3, 2})}, {}, "cannot multiply");
}

}  // namespace
}  // namespace tilefold::test
