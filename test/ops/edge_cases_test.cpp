// What ONNX's backend tests leave out: old opsets, extreme values, long inputs and bad data.
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

Tensor number(std::int64_t value) { return integers({}, {value}); }
Tensor bools(const std::vector<std::uint8_t>& values) { return typed(DataType::boolean, values); }

/// All inputs come with the run.
Builder fed(const char* op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs = {}) {
  Builder net(21);
  Names names;
  for (const Tensor& input : inputs) names.push_back(net.input(input));
  net.output(net.op(op, names, attrs));
  return net;
}

/// Whether the bad values are constant or come with the run.
void expect_error(const char* op, const std::vector<Tensor>& inputs, const char* cause,
                  const std::vector<Attr>& attrs = {}) {
  expect_refusal(op, inputs, attrs, cause, 21);
  EXPECT_TRUE(says(fed(op, inputs, attrs).error(), {std::string("my") + op, cause}));
}

TEST(EdgeCases, BadIndicesNameTheNode) {
  const Tensor x = row({1, 2, 3});
  for (const std::int64_t bad : {std::int64_t{3}, std::int64_t{-4}, lowest, highest, std::int64_t{1} << 32}) {
    expect_error("GatherElements", {x, list({0, bad})}, "out of range");
    expect_error("GatherND", {x, list({bad})}, "out of range");
    expect_error("ScatterElements", {x, list({bad}), row({1})}, "out of range", {{"reduction", "max"}});
    expect_error("ScatterND", {x, integers({1, 1}, {bad}), row({1})}, "out of range");
    expect_error("MaxUnpool", {line({1}), integers({1, 1, 1}, {bad})}, "index", {{"kernel_shape", Shape{3}}});
    expect_error("SoftmaxCrossEntropyLoss", {counting({1, 3}), list({bad})}, "label");
    expect_error("ReverseSequence", {counting({2, 1}), list({bad})}, "length");
    expect_error("RoiAlign", {counting({3, 1, 2, 2}), counting({1, 4}), list({bad})}, "batch");
    expect_error("TopK", {row({1, 2}), list({bad})}, "top");
    expect("OneHot", {list({bad}), number(3), row({5, 6})}, {}, floats({1, 3}, {5, 5, 5}));
  }
  expect_error("Compress", {x, bools({0, 0, 0, 1})}, "out of range");
  expect_error("GatherElements", {counting({2, 2}), integers({1, 3}, {0, 0, 0})}, "do not fit");
  expect_error("GatherND", {x, list({0, 0})}, "do not fit");
  expect_error("ScatterND", {x, integers({1, 1}, {0}), x}, "shape 1");
  expect_error("MaxRoiPool", {counting({1, 1, 2, 2}), floats({1, 5}, {NAN, 0, 0, 1, 1})}, "batch",
               {{"pooled_shape", Shape{1, 1}}});
  expect_error("RoiAlign", {counting({1, 1, 2, 2}), floats({1, 4}, {0, 0, INFINITY, 1}), list({0})},
               "corner");
  expect_error("Mod", {list({1}), list({0})}, "zero");
  expect_error("Range", {number(0), number(1), number(0)}, "delta");
  expect_error("Range", {number(lowest), number(highest), number(1)}, "too long");
  expect_error("DFT", {counting({1, 4, 1}), number(0)}, "length");
  expect_error("STFT", {counting({1, 4, 1}), number(0)}, "frames");
}

TEST(EdgeCases, BadScalesNameTheNode) {
  const Tensor bytes = Tensor::own<std::int8_t>({1, 2}, {1, 2});
  for (const auto& [op, x] : {std::pair{"QuantizeLinear", counting({1, 2})}, {"DequantizeLinear", bytes}}) {
    for (const float bad : {INFINITY, NAN}) expect_error(op, {x, row({1, bad})}, "must be finite");
    expect_error(op, {x, row({1, 1, 1})}, "shape 2");
    expect_error(op, {x, row({1, 1}), bytes}, "must match");
    expect_error(op, {x, floats({1, 2}, {1, 1})}, "shape 1x1", {{"block_size", 2}});
  }
  expect_error("DynamicQuantizeLinear", {row({1, NAN, 2})}, "finite");
  expect("QuantizeLinear",
         {row({0.5, 1.5, -2.5, 1e30F, -INFINITY}), row({1}), Tensor::own<std::int8_t>({}, {1})}, {},
         Tensor::own<std::int8_t>({5}, {1, 3, -1, 127, -128}));
}

TEST(EdgeCases, IntegersStayExact) {
  expect("Mod", {list({lowest, -7, 7, highest}), list({-1, 3, -3, highest - 1})}, {}, list({0, 2, -2, 1}));
  expect("Range", {number(lowest), number(highest), number(highest)}, {}, list({lowest, -1, highest - 1}));
  expect("ArgMax", {list({lowest, highest - 1, highest})}, {}, list({2}));
  expect("TopK", {list({highest - 1, lowest, highest}), list({2})}, {}, list({highest, highest - 1}));
  expect("CumSum", {list({highest - 1, 1}), number(0)}, {}, list({highest - 1, highest}));
  expect("GreaterOrEqual", {list({highest - 1}), list({highest})}, {}, bools({0}));
  const auto bytes = [](const std::vector<std::uint8_t>& values) { return typed(DataType::uint8, values); };
  expect("BitShift", {bytes({3, 3, 3}), bytes({7, 8, 64})}, {{"direction", "LEFT"}}, bytes({128, 0, 0}));
}

TEST(EdgeCases, ExtremeFloats) {
  expect("ArgMax", {row({1, NAN, INFINITY, NAN})}, {}, list({1}));
  expect("ArgMin", {row({1, NAN, -INFINITY})}, {}, list({1}));
  expect("ArgMax", {row({-0.0F, 0})}, {}, list({0}));
  expect("ReduceLogSumExp", {floats({2, 2}, {1000, -INFINITY, -1000, -2000}), list({1})}, {{"keepdims", 0}},
         row({1000, -1000}));
  expect("LogSoftmax", {row({1000, 0})}, {}, row({0, -1000}));
  expect("Softplus", {row({1000, -1000})}, {}, row({1000, 0}));
  expect("Mish", {row({1000, -1000})}, {}, row({1000, 0}));
  expect("Elu", {row({1000, -1000})}, {}, row({1000, -1}));
  EXPECT_NEAR(fed("Elu", {row({-1e-6F})}).run()[0].values<float>()[0], -1e-6, 1e-11);
  const Tensor image = floats({1, 1, 1, 2}, {3, 4});
  const Tensor far = floats({1, 1, 2, 2}, {INFINITY, 0, -1e30F, 1e30F});
  expect("GridSample", {image, far}, {{"padding_mode", "border"}}, floats({1, 1, 1, 2}, {4, 3}));
  expect("GridSample", {image, far}, {}, floats({1, 1, 1, 2}, {0, 0}));
  // Its 4e16 samples are never visited.
  expect("RoiAlign", {image, floats({1, 4}, {-1e8F, -1e8F, 1e8F, 1e8F}), list({0})}, {{"mode", "max"}},
         floats({1, 1, 1, 1}, {4}));
}

TEST(EdgeCases, OldOpsets) {
  const Tensor cube = floats({1, 2, 2}, {1, 4, 3, 2});
  expect("Hardmax", {cube}, {}, floats({1, 2, 2}, {0, 1, 0, 0}), 11);
  const float quarter = std::log(0.25F);
  expect("LogSoftmax", {floats({1, 2, 2}, {1, 1, 1, 1})}, {},
         floats({1, 2, 2}, {quarter, quarter, quarter, quarter}), 11);
  expect("TopK", {row({1, 3, 2})}, {{"k", 2}}, row({3, 2}), 9);
  expect("OneHot", {list({-1}), number(2), row({0, 1})}, {}, floats({1, 2}, {0, 0}), 9);
  expect("ReduceProd", {cube}, {{"axes", Shape{1}}}, floats({1, 1, 2}, {3, 8}), 11);
  expect("Scatter", {row({1, 2}), list({1}), row({7})}, {}, row({1, 7}), 9);
  // Before opset 16 a region is not shifted by half a pixel.
  const std::vector<Tensor> region{counting({1, 1, 1, 4}), floats({1, 4}, {1, 0, 2, 1}), list({0})};
  expect("RoiAlign", region, {}, floats({1, 1, 1, 1}, {1.5}), 10);
  expect("RoiAlign", region, {}, floats({1, 1, 1, 1}, {1}), 16);
  expect("GroupNormalization", {floats({1, 4}, {0, 2, 0, 4}), row({2, 3}), row({0, 1})},
         {{"num_groups", 2}, {"epsilon", 0.0}}, floats({1, 4}, {-2, 2, -2, 4}), 18);
}

TEST(EdgeCases, ShapesFollowTheData) {
  Builder net;
  const Name x = net.input(row({0, 0, 0}));
  net.output(net.op("GatherND", {x, net.op("Transpose", {net.op("NonZero", {x})})}));
  net.output(net.op("Unique", {x}));
  Session session = checked(checked(net.model().plan()).session());
  EXPECT_TRUE(agree(checked(session.run(row({5, 0, 4}))), std::vector{row({5, 4}), row({0, 4, 5})}));
  EXPECT_TRUE(agree(checked(session.run(row({0, 0, 0}))), std::vector{row({}), row({0})}));
  expect("NonMaxSuppression", {counting({1, 0, 4}), counting({1, 2, 0}), number(5)}, {},
         integers({0, 3}, {}));
  expect("Unique", {row({})}, {}, row({}));
  expect("Det", {counting({0, 0})}, {}, floats({}, {1}));
}

TEST(EdgeCases, TheLongAxisOfAnEmptyTensorMeetsTheMemoryLimit) {
  const Builder net = single(19, "Unique", {floats({0, 1 << 24}, {})}, {{"axis", 1}});
  const std::string file = net.file();
  const Model model =
      checked(Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {.memory = 1 << 20}}));
  Session session = checked(checked(model.plan({.threads = 1})).session());
  const auto outputs = session.run(net.samples());
  ASSERT_FALSE(outputs);
  EXPECT_TRUE(says(outputs.error(), {"Unique", "out of memory"}));
}

TEST(EdgeCases, EitherOutputMayBeUnread) {
  const auto second = [](const char* op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs) {
    Builder net;
    Names names{net.input(inputs[0])};
    if (inputs.size() > 1) names.push_back(net.constant(inputs[1]));
    net.node(op, names, {"first", "second"}, attrs);
    return net.result("second");
  };
  EXPECT_TRUE(agree(second("TopK", {row({1, 3, 3}), list({2})}, {}), list({1, 2})));
  EXPECT_TRUE(agree(second("Unique", {row({3, 1, 3})}, {}), list({1, 0})));
  EXPECT_TRUE(agree(second("DynamicQuantizeLinear", {row({510})}, {}), floats({}, {2})));
  EXPECT_TRUE(agree(second("SoftmaxCrossEntropyLoss", {floats({1, 2}, {0, 200}), list({0})}, {}),
                    floats({1, 2}, {-200, 0})));
  // The maximum is at (0, 1, 2) in the first channel and at the origin in the second.
  std::vector<float> volumes(24);
  volumes[5] = 1;
  for (const int order : {0, 1}) {
    EXPECT_TRUE(agree(second("MaxPool", {floats({1, 2, 2, 2, 3}, volumes)},
                             {{"kernel_shape", Shape{2, 2, 3}}, {"storage_order", order}}),
                      integers({1, 2, 1, 1, 1}, {order == 0 ? 5 : 10, 12})));
  }
}

TEST(EdgeCases, MaxRoiPoolRoundsOutwards) {
  expect("MaxRoiPool", {counting({2, 1, 3, 5}), floats({2, 5}, {1, 0, 0, 8, 2, 0, 20, 20, 30, 30})},
         {{"pooled_shape", Shape{1, 2}}, {"spatial_scale", 0.5}}, floats({2, 1, 1, 2}, {22, 24, 0, 0}));
}

TEST(EdgeCases, DftOfAnyLength) {
  Builder source;
  for (const Index n : {1, 2, 3, 8, 17, 26, 60, 77, 97, 128, 400, 509}) {
    const Tensor signal = source.random({1, n, 2});
    const float* x = signal.values<float>().data();
    std::vector<float> spectrum;
    for (Index k = 0; k < n; ++k) {
      std::complex<double> sum;
      for (Index j = 0; j < n; ++j) {
        const double angle = -2 * std::numbers::pi * static_cast<double>(j * k) / static_cast<double>(n);
        sum += std::complex<double>(x[2 * j], x[2 * j + 1]) * std::polar(1.0, angle);
      }
      spectrum.insert(spectrum.end(), {static_cast<float>(sum.real()), static_cast<float>(sum.imag())});
    }
    expect("DFT", {signal}, {}, floats({1, n, 2}, spectrum));
    expect("DFT", {floats({1, n, 2}, spectrum)}, {{"inverse", 1}}, signal);
  }
}

std::vector<float> standardized(std::span<const float> x, std::size_t group_size) {
  std::vector<float> y;
  for (; !x.empty(); x = x.subspan(group_size)) {
    double mean = 0, variance = 0;
    for (const float value : x.first(group_size)) mean += value / static_cast<double>(group_size);
    for (const float value : x.first(group_size))
      variance += std::pow(value - mean, 2) / static_cast<double>(group_size);
    for (const float value : x.first(group_size))
      y.push_back(static_cast<float>((value - mean) / std::sqrt(variance + 1e-5)));
  }
  return y;
}

TEST(EdgeCases, GroupNormalizationOfLargeImagesFarFromZero) {
  for (const Shape& shape : {Shape{2, 12, 70, 71}, Shape{2, 12, 4970}}) {
    const Tensor x = Builder().random(shape, 99, 101);
    const Builder net =
        fed("GroupNormalization", {x, row(std::vector<float>(12, 1)), row(std::vector<float>(12, 0))},
            {{"num_groups", 3}});
    const std::vector<Tensor> serial = net.run({.threads = 1});
    EXPECT_TRUE(
        agree(serial[0], floats(shape, standardized(x.values<float>(), std::size_t{4} * 4970)), 1e-4));
    EXPECT_TRUE(agree(net.run({.threads = 3}), serial, 0));
  }
}

}  // namespace
}  // namespace tilefold::test
