// What opsets 28 and 29 added or changed.
#include <cmath>
#include <limits>
#include <numbers>

#include "support/wide.hpp"

namespace tilefold::test::late_opsets {
namespace {

using wide::near;
using wide::result_of;
using wide::values_of;

Tensor octets(const std::vector<std::uint8_t>& values) { return typed(DataType::uint8, values); }

TEST(LateOpsets, ModGivesZeroTheSignOfTheDivisor) {
  const Tensor a = row({0, -0.0F, 6, -6, 1, -1, 5});
  const Tensor b = row({-2, 2, -3, 3, INFINITY, INFINITY, -3});
  EXPECT_TRUE(agree(result_of("Mod", {a, b}), row({-0.0F, 0, -0.0F, 0, 1, INFINITY, -1}), 0));
  EXPECT_TRUE(agree(result_of("Mod", {a, b}, {{"fmod", 1}}), row({0, -0.0F, 0, -0.0F, 1, -1, 2}), 0));
}

TEST(LateOpsets, SignedShiftsExtendTheSign) {
  const auto int8s = [](const std::vector<std::int8_t>& values) { return typed(DataType::int8, values); };
  const std::vector inputs{int8s({-8, -8, -8, 65, 65, 65}), int8s({1, 8, -1, 1, 8, -1})};
  expect("BitShift", inputs, {{"direction", "RIGHT"}}, int8s({-4, -1, -1, 32, 0, 0}), 28);
  expect("BitShift", inputs, {{"direction", "LEFT"}}, int8s({-16, 0, 0, -126, 0, 0}), 28);
  expect_refusal("BitShift", inputs, {{"direction", "LEFT"}}, "unsigned", 27);
}

TEST(LateOpsets, HammingWindowHasNewCoefficients) {
  const Tensor size = integers({}, {4});
  expect("HammingWindow", {size}, {}, row({4.0F / 46, 25.0F / 46, 1, 25.0F / 46}), 28);
  expect("HammingWindow", {size}, {}, row({0.08F, 0.54F, 1, 0.54F}), 29);
  expect("HammingWindow", {size}, {{"alpha", 2.0}, {"beta", 1.0}}, row({1, 2, 3, 2}), 29);
  expect_refusal("HammingWindow", {size}, {{"alpha", 2.0}}, "alpha", 28);
}

TEST(LateOpsets, Expm1AndLog1pKeepSmallValues) {
  const Tensor tiny = row({1e-20F, -1e-20F, -0.0F});
  EXPECT_TRUE(agree(result_of("Expm1", {tiny}), tiny, 0));
  EXPECT_TRUE(agree(result_of("Log1p", {tiny}), tiny, 0));
  EXPECT_TRUE(near(result_of("Expm1", {row({1, -INFINITY})}), {std::numbers::e - 1, -1}, 1e-7));
  EXPECT_TRUE(near(result_of("Log1p", {row({1, -1, -2})}), {std::numbers::ln2, -INFINITY, NAN}, 1e-7));
}

TEST(LateOpsets, LogCumSumExpNeitherOverflowsNorHidesSpecialValues) {
  const Tensor x = floats({2, 4}, {1000, 1000, -1000, NAN, -INFINITY, -INFINITY, INFINITY, INFINITY});
  const double twice = 1000 + std::numbers::ln2;
  EXPECT_TRUE(near(result_of("LogCumSumExp", {x}, {{"axis", -1}}),
                   {1000, twice, twice, NAN, -INFINITY, -INFINITY, INFINITY, INFINITY}, 1e-7));
  const Tensor doubles = wide::random({5, 3});
  std::vector<double> sums = values_of(doubles);
  for (std::size_t i = 3; i < sums.size(); ++i) sums[i] = std::log(std::exp(sums[i - 3]) + std::exp(sums[i]));
  EXPECT_TRUE(near(result_of("LogCumSumExp", {doubles}), sums));
  expect_refusal("LogCumSumExp", {list({1})}, {}, "floating-point", 29);
}

TEST(LateOpsets, GatedActivationsMatchTheirDefinitions) {
  const auto gelu = [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2))); };
  const auto near_gelu = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  };
  const auto swish = [](double x, double alpha) { return x / (1 + std::exp(-alpha * x)); };
  for (const bool is_wide : {false, true}) {
    const Tensor a = is_wide ? wide::random({9}, 1) : Builder(19, 1).random({9});
    const Tensor b = is_wide ? wide::random({9}, 2) : Builder(19, 2).random({9});
    const auto check = [&](const char* op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs,
                           const auto& function) {
      std::vector<double> expected = values_of(a);
      std::ranges::transform(expected, values_of(b), expected.begin(), function);
      EXPECT_TRUE(near(result_of(op, inputs, attrs), expected, is_wide ? 1e-14 : 1e-6)) << op;
    };
    check("GeGLU", {a, b}, {}, [&](double x, double y) { return gelu(x) * y; });
    check("GeGLU", {a, b}, {{"approximate", "tanh"}}, [&](double x, double y) { return near_gelu(x) * y; });
    check("SwiGLU", {a, b}, {{"alpha", 0.5}}, [&](double x, double y) { return swish(x, 0.5) * y; });
    check("com.microsoft:BiasGelu", {a, b}, {}, [&](double x, double y) { return gelu(x + y); });
    check("com.microsoft:FastGelu", {a}, {}, [&](double x, double) { return near_gelu(x); });
    check("com.microsoft:QuickGelu", {a}, {}, [&](double x, double) { return swish(x, 1.702F); });
    check("com.microsoft:Gelu", {a}, {}, [&](double x, double) { return gelu(x); });
  }
  expect_refusal("GeGLU", {row({1, 2}), row({1})}, {}, "differ in shape", 29);
}

TEST(LateOpsets, ScattersTakeMeans) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  const Attr mean("reduction", "mean");
  expect("ScatterElements", {row({1, 2, 3}), list({0, -3, 1}), row({2, 6, 5})}, {mean}, row({3, 3.5, 3}), 29);
  expect("ScatterElements",
         {list({-1, most, least}), list({0, 1, 1, 2, 2}), list({-2, most, most - 1, least, least + 1})},
         {mean}, list({-2, most - 1, least}), 29);
  expect("ScatterND",
         {counting({2, 2}), Tensor::own<std::int32_t>({2, 1}, {1, 1}), floats({2, 2}, {1, 2, 3, 7})}, {mean},
         floats({2, 2}, {0, 1, 2, 4}), 29);
  expect_refusal("ScatterElements", {row({1}), list({0}), row({2})}, {mean}, "opset 29", 28);
}

TEST(LateOpsets, GroupedMatMulRoutesEachRow) {
  // One group gets more rows than are multiplied at once, and one gets none.
  constexpr Index rows = 300, picks = 2, groups = 4, k = 5, n = 7;
  Builder source;
  std::vector<std::int64_t> chosen(rows * picks);
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = i % 2 == 0 ? 3 : source.between(0, 1);
  for (const int mode : {0, 1, 2, 3}) {
    const bool transposed = mode % 2 == 1, is_wide = mode >= 2;
    const auto random = [&](const Shape& shape) {
      return is_wide ? wide::random(shape) : source.random(shape);
    };
    const std::vector inputs{random({rows, k}),
                             random(transposed ? Shape{groups, n, k} : Shape{groups, k, n}),
                             integers({rows, picks}, chosen), random({groups, n})};
    const std::vector<double> x = values_of(inputs[0]), w = values_of(inputs[1]), bias = values_of(inputs[3]);
    std::vector<double> expected;
    for (Index i = 0; i < rows * picks * n; ++i) {
      const auto group = static_cast<Index>(chosen[i / n]);
      expected.push_back(bias[group * n + i % n]);
      for (Index p = 0; p < k; ++p)
        expected.back() +=
            x[i / n / picks * k + p] * w[group * k * n + (transposed ? i % n * k + p : p * n + i % n)];
    }
    const Builder net = single(29, "GroupedMatMul", inputs, {{"transB", transposed ? 1 : 0}});
    EXPECT_TRUE(near(net.run({.threads = 1})[0], expected, is_wide ? 1e-14 : 1e-6));
    EXPECT_TRUE(agree(net.run({.threads = 1}), net.run({.threads = 3}), 0));
  }
  expect("GroupedMatMul", {counting({1, 0}), counting({2, 0, 2}), integers({1, 1}, {1}), counting({2, 2})},
         {}, floats({1, 1, 2}, {2, 3}), 29);
  for (const std::int64_t bad : {-1, 2})
    expect_refusal("GroupedMatMul", {counting({1, 1}), counting({2, 1, 1}), integers({1, 1}, {bad})}, {},
                   "out of range", 29);
  expect_refusal("GroupedMatMul", {counting({1, 2}), counting({2, 1, 1}), integers({1, 1}, {0})}, {},
                 "cannot multiply", 29);
}

TEST(LateOpsets, PackedCodesComeBack) {
  const std::vector<Attr> ternary{{"radix", 3}, {"group_size", 5}};
  expect("Pack", {octets({5, 0, 7})}, {{"bits", 3}}, octets({0b11'000'101, 1}), 29);
  expect("Pack", {octets({2, 1, 0, 0, 1, 2})}, ternary, octets({2 + 3 + 81, 2}), 29);
  for (const auto& [radix, group] : {std::pair{2, 62}, {3, 39}, {5, 3}, {256, 7}}) {
    Builder net(29);
    std::vector<std::uint8_t> codes(2 * 70 * 3);
    for (std::uint8_t& code : codes) code = static_cast<std::uint8_t>(net.between(0, radix - 1));
    const Tensor x = Tensor::own({2, 70, 3}, codes);
    const Attr base("radix", radix), digits("group_size", group), axis("axis", 1);
    const Name words =
        net.op("Pack", {net.input(x)}, {base, digits, axis, {"output_type", group == 3 ? 2 : 12}});
    EXPECT_TRUE(agree(
        net.result(net.op("Unpack", {words, net.constant(integers({}, {70}))}, {base, digits, axis})), x));
  }
  expect_refusal("Pack", {octets({8})}, {{"bits", 3}}, "not below 8", 29);
  expect_refusal("Pack", {octets({0})}, {{"bits", 9}}, "between 1 and 8", 29);
  expect_refusal("Pack", {octets({0})}, {{"bits", 1}, {"radix", 2}}, "either", 29);
  expect_refusal("Pack", {octets({0})}, {{"radix", 2}, {"group_size", 63}}, "63 bits", 29);
  expect_refusal("Unpack", {octets({243}), integers({}, {5})}, ternary, "5 digits", 29);
  expect_refusal("Unpack", {octets({0}), integers({}, {6})}, ternary, "exactly 6 codes", 29);
}

TEST(LateOpsets, GgufBlocksAreDecoded) {
  // Each sum weighs element i by i + 1, and comes from ONNX's reference implementation on the same bytes.
  const struct {
    const char* format;
    Index elements;
    std::size_t bytes;
    double sum;
  } cases[] = {
      {"gguf:q1_0", 128, 18, -1366785.7578},    {"gguf:q2_0", 64, 18, 100627.05859},
      {"gguf:q4_0", 32, 18, -579886.26172},     {"gguf:q4_1", 32, 20, 1444409.9038},
      {"gguf:q5_0", 32, 22, -1260122.7031},     {"gguf:q5_1", 32, 24, 4038737.3578},
      {"gguf:q8_0", 32, 34, -912223.78516},     {"gguf:q8_1", 32, 36, -7076768},
      {"gguf:q2_k", 256, 84, 97239323.754},     {"gguf:q3_k", 256, 110, -20325620800},
      {"gguf:q4_k", 256, 144, 3609543521.1},    {"gguf:q5_k", 256, 176, -3.7733040523e+11},
      {"gguf:q6_k", 256, 210, 282383493.48},    {"gguf:q8_k", 256, 292, 3.9631972469e+16},
      {"gguf:iq4_nl", 32, 18, -8491830.9844},   {"gguf:iq4_xs", 256, 136, -4.1599545789e+11},
      {"gguf:tq1_0", 256, 54, -13002035.91},    {"gguf:tq2_0", 256, 66, 1749701.0753},
      {"gguf:mxfp4", 32, 17, 1.4806135918e-18}, {"gguf:nvfp4", 64, 36, 17961.390625},
  };
  for (const auto& [format, elements, bytes, sum] : cases) {
    std::vector<std::uint8_t> blocks(2 * bytes);
    // Any pair of these bytes is a finite float16.
    for (std::size_t i = 0; i < blocks.size(); ++i)
      blocks[i] = static_cast<std::uint8_t>((i * i * 7 + i * 29 + 60) & (i % 2 == 0 ? 255 : 251));
    const Tensor y =
        result_of("DequantizePacked", {octets(blocks)}, {{"format", format}, {"shape", Shape{2, elements}}});
    double weighted = 0;
    for (double weight = 1; const double value : values_of(y)) weighted += weight++ * value;
    EXPECT_NEAR(weighted / sum, 1, 1e-9) << format;
  }
  const Tensor block = octets(std::vector<std::uint8_t>(18));
  const Attr q4_0("format", "gguf:q4_0");
  expect_refusal("DequantizePacked", {block}, {q4_0, {"shape", Shape{64}}}, "shape 36", 29);
  expect_refusal("DequantizePacked", {block}, {q4_0, {"shape", Shape{2, 16}}}, "multiple of 32", 29);
  expect_refusal("DequantizePacked", {block}, {q4_0, {"shape", Shape{32}}, {"output_dtype", 6}},
                 "floating-point", 29);
  expect_refusal("DequantizePacked", {block}, {{"format", "gguf:iq1_s"}, {"shape", Shape{256}}}, "gguf:iq1_s",
                 29);
}

}  // namespace
}  // namespace tilefold::test::late_opsets
