// Camera frames on their way into a model, from C++ and from C. test/kernels checks the arithmetic.
#include <tilefold/tilefold.h>

#include <algorithm>
#include <numeric>

#include <tilefold/frame.hpp>

#include "embedding/networks.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

class Camera : public testing::Test {
 protected:
  Camera() { std::iota(bytes.begin(), bytes.end(), std::uint8_t{0}); }

  /// Frees the error; empty if there is none.
  static std::string text_of(tilefold_error* error) {
    std::string text = tilefold_error_message(error);
    tilefold_error_free(error);
    return text;
  }

  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(std::size_t{321} * 241 * 6);
  Frame frame{.format = PixelFormat::nv12, .width = 321, .height = 241, .data = bytes};
};

TEST_F(Camera, FramesOfAnyKindAllocateNothing) {
  auto converter = checked(FrameConverter::create({"x", DataType::float32, {1, 3, 200, 200}},
                                                  {.fit = FrameFit::letterbox}, {.threads = 2}));
  const std::size_t before = allocation_count();
  for (int format = 0; format <= static_cast<int>(PixelFormat::rgb16); ++format) {
    frame.format = static_cast<PixelFormat>(format);
    frame.crop = {format, 0, 10 + 30 * format, 240 - 20 * format};
    ASSERT_TRUE(converter.convert(frame));
  }
  EXPECT_EQ(allocation_count(), before);
}

TEST_F(Camera, AntialiasingAllocatesOnlyToShrinkFurtherAndSurvivesFailing) {
  const auto make = [] {
    return checked(
        FrameConverter::create({"x", DataType::uint8, {20, 20, 3}}, {.filter = FrameFilter::antialias}));
  };
  FrameConverter expected = make();
  ASSERT_TRUE(expected.convert(frame));
  bool failed = true;
  for (std::size_t spared = 0; failed; ++spared) {
    FrameConverter converter = make();
    fail_allocations(spared, true);
    const ErrorCode code = converter.convert(frame).code();
    failed = stop_failing_allocations();
    EXPECT_EQ(code, failed ? ErrorCode::out_of_memory : ErrorCode::none);
    ASSERT_TRUE(converter.convert(frame));
    EXPECT_TRUE(std::ranges::equal(converter.tensor().bytes(), expected.tensor().bytes()));
  }

  const std::size_t before = allocation_count();
  ASSERT_TRUE(expected.convert(frame));
  frame.crop = {10, 10, 100, 100};
  ASSERT_TRUE(expected.convert(frame));
  EXPECT_EQ(allocation_count(), before);
}

TEST_F(Camera, FeedsASession) {
  Builder net;
  net.output(net.op("GlobalAveragePool", {net.input(net.random({1, 3, 8, 8}))}));
  const std::string file = net.file();
  const Plan plan = checked(checked(Model::load_from_memory(bytes_of(file))).plan());
  FrameConverter converter = checked(FrameConverter::create(plan.inputs()[0], {.scale = 1}));
  const std::uint8_t pixel[] = {10, 20, 30};
  ASSERT_TRUE(converter.convert({.format = PixelFormat::bgr, .width = 1, .height = 1, .data = pixel}));
  Session session = checked(plan.session());
  EXPECT_TRUE(std::ranges::equal(checked(session.run(converter.tensor()))[0].values<float>(),
                                 std::array{30, 20, 10}));
}

TEST_F(Camera, FeedsBytesStraightToAQuantizedLayer) {
  Builder net;
  const auto rounded = [&](const Name& x, float step, std::int8_t level) {
    const Name scale = net.constant(floats({}, {step}));
    const Name zero = net.constant(Tensor::own({}, std::vector{level}));
    return net.op("DequantizeLinear", {net.op("QuantizeLinear", {x, scale, zero}), scale, zero});
  };
  const Name x = net.input(net.random({1, 3, 16, 20}));
  net.output(net.op("Conv", {rounded(x, 2.0F / 255, -100), rounded(net.weights({8, 3, 3, 3}), 0.01F, 0)}));
  const std::string file = net.file();
  std::vector<std::uint8_t> even(bytes.begin(), bytes.begin() + 16 * 20 * 3);
  for (std::uint8_t& level : even) level &= 0xfe;  // so that no rounding is a tie
  const auto run = [&](const LoadOptions& options) {
    const Plan plan = checked(checked(Model::load_from_memory(bytes_of(file), options)).plan());
    EXPECT_EQ(plan.inputs()[0].type, options.quantized_inputs ? DataType::int8 : DataType::float32);
    EXPECT_EQ(plan.layers()[0].op.starts_with("IntegerConv"), options.quantized_inputs);
    FrameConverter converter = checked(FrameConverter::create(plan.inputs()[0]));
    EXPECT_TRUE(converter.convert({.format = PixelFormat::rgb, .width = 20, .height = 16, .data = even}));
    Session session = checked(plan.session());
    const auto values = checked(session.run(converter.tensor()))[0].values<float>();
    return std::vector(values.begin(), values.end());
  };
  EXPECT_EQ(run({.quantized_inputs = true}), run({}));
  EXPECT_EQ(run({.channels_last = {x}, .quantized_inputs = true}), run({}));

  tilefold_load_options options{};
  options.quantized_inputs = true;
  tilefold_model* model = nullptr;
  ASSERT_EQ(text_of(tilefold_model_load_from_memory(file.data(), file.size(), &options, &model)), "");
  std::int32_t zero = 0;
  EXPECT_EQ(tilefold_model_input_scale(model, 0, &zero), 2.0F / 255);
  EXPECT_EQ(zero, -100);
  EXPECT_EQ(tilefold_model_input_scale(model, 1, &zero), 0);
  tilefold_model_free(model);

  net.output(net.op("Relu", {x}));  // now the floats are needed too
  const std::string both = net.file();
  EXPECT_EQ(checked(Model::load_from_memory(bytes_of(both), {.quantized_inputs = true})).inputs()[0].type,
            DataType::float32);
}

TEST_F(Camera, TheCApiAgreesWithTheCppOne) {
  const Shape shape{2, 3, 9, 3};
  FrameConverter expected = checked(
      FrameConverter::create({"x", DataType::int8, shape}, {.fit = FrameFit::letterbox,
                                                            .filter = FrameFilter::antialias,
                                                            .layout = FrameLayout::channels_last,
                                                            .bgr = true,
                                                            .top_left = true,
                                                            .pad = 114,
                                                            .scale = 0.01,
                                                            .mean = {1, 0, 2},
                                                            .deviation = {2, 1, 3},
                                                            .quantization = {{DataType::int8, 0.02F, -5}}}));
  const std::span<const std::uint8_t> u = frame.data.subspan(1001), v = frame.data.subspan(77);
  frame = {PixelFormat::i420, 321, 241, bytes, 330, {{{u, 170}, {v, 180}}}, YuvMatrix::bt709, true,
           {{3, 5, 20, 12}}};
  const FrameMapping mapping = checked(expected.convert(frame, 1));

  const tilefold_value input{"x", TILEFOLD_INT8, 4, shape.data()};
  const tilefold_frame_options options{TILEFOLD_FIT_LETTERBOX,
                                       TILEFOLD_FILTER_ANTIALIAS,
                                       TILEFOLD_LAYOUT_CHANNELS_LAST,
                                       true,
                                       true,
                                       114,
                                       0,
                                       0.01,
                                       {1, 0, 2},
                                       {2, 0, 3},
                                       0.02F,
                                       -5};
  const tilefold_rectangle crop{3, 5, 20, 12};
  tilefold_frame from{
      TILEFOLD_PIXELS_I420,
      321,
      241,
      {{bytes.data(), bytes.size(), 330}, {u.data(), u.size(), 170}, {v.data(), v.size(), 180}},
      TILEFOLD_MATRIX_BT709,
      true,
      &crop};
  tilefold_converter* converter = nullptr;
  ASSERT_EQ(text_of(tilefold_converter_create(&input, &options, nullptr, &converter)), "");
  tilefold_frame_mapping found{};
  EXPECT_EQ(text_of(tilefold_converter_run(converter, &from, nullptr, 1, &found)), "");
  EXPECT_EQ((std::array{found.x_scale, found.y_scale, found.x_offset, found.y_offset}),
            (std::array{mapping.x_scale, mapping.y_scale, mapping.x_offset, mapping.y_offset}));
  const tilefold_tensor tensor = tilefold_converter_tensor(converter);
  EXPECT_EQ(Shape(tensor.shape, tensor.shape + tensor.rank), shape);
  EXPECT_TRUE(std::ranges::equal(std::span(static_cast<const std::byte*>(tensor.data), tensor.bytes),
                                 expected.tensor().bytes()));

  std::vector<std::byte> own(tensor.bytes);
  const tilefold_buffer buffer{own.data(), own.size()};
  const std::size_t before = allocation_count();
  EXPECT_EQ(tilefold_converter_run(converter, &from, &buffer, 1, nullptr), nullptr);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(std::ranges::equal(own, expected.tensor().bytes()));

  const auto attempt = [&] { return text_of(tilefold_converter_run(converter, &from, nullptr, 0, &found)); };
  from.planes[2].bytes = 100;
  EXPECT_TRUE(says(attempt(), {"plane 2", "too short"}));
  EXPECT_EQ(found.x_scale, 0);
  from.format = 99;
  EXPECT_TRUE(says(attempt(), {"'format'"}));
  from.planes[0].data = nullptr;
  EXPECT_TRUE(says(attempt(), {"'data' is NULL"}));
  EXPECT_TRUE(says(text_of(tilefold_converter_run(converter, nullptr, nullptr, 0, nullptr)), {"'frame'"}));
  tilefold_converter_free(converter);
  EXPECT_TRUE(says(text_of(tilefold_converter_create(nullptr, nullptr, nullptr, &converter)), {"'input'"}));
  EXPECT_EQ(converter, nullptr);

  std::size_t size = 0;
  EXPECT_EQ(text_of(tilefold_frame_bytes(TILEFOLD_PIXELS_RGB16, 5, 3, &size)), "");
  EXPECT_EQ(size, 90U);
}

}  // namespace
}  // namespace tilefold::test
