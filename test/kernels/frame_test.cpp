// Camera frames, against a plain reference in float64 that converts the whole frame and then resizes it.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <tilefold/frame.hpp>
#include <tilefold/model.hpp>

#include "core/float16.hpp"
#include "kernels/cases.hpp"

namespace tilefold::test::frames {
namespace {

using enum PixelFormat;
using Colour = std::array<double, 3>;

TILEFOLD_ISA_SUITE(CameraFrames);

bool is_yuv(PixelFormat format) { return format >= nv12 && format <= yuyv; }

/// A frame of random bytes. Each of its buffers is as short as it may be, and touches a page that faults.
class RandomFrame {
 public:
  RandomFrame(Random& random, PixelFormat format, Index width, Index height)
      : frame{.format = format,
              .width = width,
              .height = height,
              .matrix = random.pick({YuvMatrix::bt601, YuvMatrix::bt709}),
              .full_range = random.chance()} {
    const Index half_width = (width + 1) / 2, half_height = (height + 1) / 2;
    constexpr Index pixel_bytes[] = {1, 3, 3, 4, 4, 1, 1, 1, 0, 2, 6};
    const Index row = format == yuyv ? 4 * half_width : width * pixel_bytes[static_cast<int>(format)];
    const Index chroma_row = format == i420 ? half_width : 2 * half_width;
    const int chroma_planes = format == i420 ? 2 : format == nv12 || format == nv21 ? 1 : 0;
    const bool apart = random.chance();

    strides_[0] = row + random.gap();
    frame.stride = strides_[0] == row && random.chance() ? 0 : strides_[0];
    Index starts[3] = {}, end = (height - 1) * strides_[0] + row;
    for (int i = 1; i <= chroma_planes; ++i) {
      const Index implied = std::max(chroma_row, format == i420 ? (strides_[0] + 1) / 2 : strides_[0]);
      strides_[i] = apart ? chroma_row + random.gap() : implied;
      const Index bytes = (half_height - 1) * strides_[i] + chroma_row;
      if (apart) {
        frame.chroma[i - 1] = {buffer(random, bytes), strides_[i]};
      } else {
        starts[i] = starts[i - 1] + (i == 1 ? height : half_height) * strides_[i - 1];
        end = starts[i] + bytes;
      }
    }
    frame.data = buffer(random, end);
    for (int i = 0; i <= chroma_planes; ++i)
      planes_[i] = apart && i > 0 ? frame.chroma[i - 1].data.data() : frame.data.data() + starts[i];
  }

  /// Red, green and blue, or for `wants_grey` three times the grey level.
  [[nodiscard]] Colour colour(Index x, Index y, bool wants_grey) const {
    if (is_yuv(frame.format)) return from_yuv(x, y, wants_grey);
    const auto word = [&](Index i) { return (at(0, y, 2 * i) + 256 * at(0, y, 2 * i + 1)) / 257; };
    const Index first = x * (frame.format == rgba || frame.format == bgra ? 4 : 3);
    Colour levels;
    for (Index c = 0; c < 3; ++c) {
      levels[c] = frame.format == grey     ? at(0, y, x)
                  : frame.format == grey16 ? word(x)
                  : frame.format == rgb16  ? word(first + c)
                                           : at(0, y, first + c);
    }
    if (frame.format == bgr || frame.format == bgra) std::swap(levels[0], levels[2]);
    if (wants_grey) levels.fill(0.299 * levels[0] + 0.587 * levels[1] + 0.114 * levels[2]);
    return levels;
  }

  Frame frame;

 private:
  std::span<const std::uint8_t> buffer(Random& random, Index bytes) {
    std::uint8_t* data = buffers_.emplace_back(bytes, random.edge()).data;
    std::generate_n(data, bytes, [&] { return static_cast<std::uint8_t>(random.between(0, 255)); });
    return {data, static_cast<std::size_t>(bytes)};
  }

  [[nodiscard]] double at(int plane, Index y, Index byte) const {
    return planes_[plane][y * strides_[plane] + byte];
  }

  [[nodiscard]] Colour from_yuv(Index x, Index y, bool wants_grey) const {
    double luma = at(0, y, frame.format == yuyv ? 2 * x : x);
    const auto chroma = [&](int is_v) {
      if (frame.format == yuyv) return at(0, y, x / 2 * 4 + 1 + (is_v != 0 ? 2 : 0));
      if (frame.format == i420) return at(1 + is_v, y / 2, x / 2);
      return at(1, y / 2, x / 2 * 2 + (frame.format == nv12 ? is_v : 1 - is_v));
    };
    if (!frame.full_range) luma = std::max(luma - 16, 0.0) * 255 / 219;
    const double gain = wants_grey ? 0 : frame.full_range ? 1 : 255.0 / 224;
    const double u = (chroma(0) - 128) * gain, v = (chroma(1) - 128) * gain;
    Colour levels = frame.matrix == YuvMatrix::bt601
                        ? Colour{1.402 * v, -0.344136 * u - 0.714136 * v, 1.772 * u}
                        : Colour{1.5748 * v, -0.187324 * u - 0.468124 * v, 1.8556 * u};
    for (double& level : levels) level = std::clamp(luma + level, 0.0, 255.0);
    return levels;
  }

  std::vector<Guarded<std::uint8_t>> buffers_;
  const std::uint8_t* planes_[3] = {};
  Index strides_[3] = {};
};

/// What the frame shows around a point, or the padding if that lies outside the crop.
Colour sample(const RandomFrame& source, const FrameOptions& options, const FrameMapping& mapping, double x,
              double y, bool wants_grey) {
  const Frame& frame = source.frame;
  const Rectangle crop = frame.crop.value_or(Rectangle{0, 0, frame.width, frame.height});
  const auto inside = [](double point, Index first, Index size) {
    return point > static_cast<double>(first) && point < static_cast<double>(first + size);
  };
  if (!inside(x, crop.x, crop.width) || !inside(y, crop.y, crop.height))
    return {options.pad, options.pad, options.pad};
  const auto weight_of = [&](Index pixel, double point, double scale) {
    const double radius = options.filter == FrameFilter::antialias ? std::max(scale, 1.0) : 1;
    return 1 - std::abs(static_cast<double>(pixel) + 0.5 - point) / radius;
  };
  Colour sum{};
  double total = 0;
  for (Index row = crop.y; row < crop.y + crop.height; ++row) {
    const double down = weight_of(row, y, mapping.y_scale);
    for (Index column = crop.x; down > 0 && column < crop.x + crop.width; ++column) {
      const double weight = down * weight_of(column, x, mapping.x_scale);
      if (weight <= 0) continue;
      const Colour colour = source.colour(column, row, wants_grey);
      for (int c = 0; c < 3; ++c) sum[c] += weight * colour[c];
      total += weight;
    }
  }
  for (double& level : sum) level /= total;
  return sum;
}

double element(DataType type, const std::byte* data, Index i) {
  if (type == DataType::float32) return reinterpret_cast<const float*>(data)[i];
  if (type == DataType::float16) return reinterpret_cast<const Float16<10>*>(data)[i].value();
  const auto byte = static_cast<double>(std::to_integer<int>(data[i]));
  return type == DataType::int8 && byte > 127 ? byte - 256 : byte;
}

struct Input {
  DataType type;
  Index channels;
  Index height;
  Index width;
  FrameOptions options;

  [[nodiscard]] bool is_planar() const { return options.layout != FrameLayout::channels_last; }
  [[nodiscard]] bool holds_bytes() const { return size_of(type) == 1; }
  [[nodiscard]] ValueInfo info() const {
    return {"x", type, is_planar() ? Shape{1, channels, height, width} : Shape{1, height, width, channels}};
  }

  [[nodiscard]] double expected(double level, Index c) const {
    const double scale = options.scale.value_or(holds_bytes() && !options.quantization ? 1 : 1.0 / 255);
    const double value = (level * scale - options.mean[c]) / options.deviation[c];
    if (!holds_bytes()) return value;
    const double lowest = type == DataType::int8 ? -128 : 0;
    const auto& bytes = options.quantization;
    return std::clamp(bytes ? value / bytes->scale + bytes->zero_point : value + lowest, lowest,
                      lowest + 255);
  }
};

Input random_input(Random& random, Index height, Index width) {
  using enum DataType;
  Input input{random.pick({float32, float32, float16, uint8, int8}),
              random.pick({1, 3, 3}),
              height,
              width,
              {.fit = random.pick({FrameFit::stretch, FrameFit::letterbox, FrameFit::cover}),
               .filter = random.pick({FrameFilter::bilinear, FrameFilter::antialias}),
               .layout = random.pick({FrameLayout::channels_first, FrameLayout::channels_last}),
               .bgr = random.chance(),
               .top_left = random.chance(),
               .pad = random.pick({0.0F, 114.0F})}};
  FrameOptions& options = input.options;
  if (options.fit == FrameFit::cover) options.share = random.pick({1.0, 0.875, 0.3});
  if (random.chance()) {
    options.mean = {0.485, 0.456, -0.406};
    options.deviation = {0.229, 0.5, -2};
    if (random.chance()) options.scale = 1.0 / 128;
    if (input.holds_bytes()) options.quantization = {input.type, 0.02F, input.type == int8 ? -14 : 114};
  }
  return input;
}

void check_conversion(FrameConverter& converter, const Input& input, const RandomFrame& source, Edge edge) {
  const std::size_t bytes = converter.tensor().bytes().size();
  const Guarded<std::byte> output(static_cast<Index>(bytes), edge);
  const Result<FrameMapping> mapping = converter.convert(source.frame, {output.data, bytes});
  ASSERT_TRUE(mapping) << mapping.error();
  const double tolerance = input.holds_bytes() ? 0.502 : input.type == DataType::float16 ? 4e-3 : 2e-5;
  for (Index pixel = 0; pixel < input.height * input.width; ++pixel) {
    const Index y = pixel / input.width, x = pixel % input.width;
    const Colour colour =
        sample(source, input.options, *mapping, mapping->frame_x(static_cast<double>(x) + 0.5),
               mapping->frame_y(static_cast<double>(y) + 0.5), input.channels == 1);
    for (Index c = 0; c < input.channels; ++c) {
      const Index i = input.is_planar() ? c * input.height * input.width + pixel : pixel * input.channels + c;
      ASSERT_NEAR(element(input.type, output.data, i),
                  input.expected(colour[input.options.bgr ? 2 - c : c], c), tolerance)
          << "format " << static_cast<int>(source.frame.format) << " to " << to_string(input.info().shape)
          << " at " << x << ", " << y << ", channel " << c;
    }
  }
}

TEST_P(CameraFrames, MatchTheReference) {
  for_each_case(40, [](Random& random) {
    const Input input = random_input(random, random.between(1, 7), random.pick({1, 2, 5, 16, 23, 64, 70}));
    auto converter = FrameConverter::create(input.info(), input.options, options());
    ASSERT_TRUE(converter) << converter.error();
    // One converter meets several kinds of frame, so that no table or row may linger.
    for (int i = 0; i < 3; ++i) {
      const Index width = random.pick<Index>({1, 3, 15, 17, 50, 3 * input.width, input.width});
      RandomFrame source(random, static_cast<PixelFormat>(random.between(0, 10)), width,
                         random.pick<Index>({1, 2, 9, 14, input.height}));
      check_conversion(*converter, input, source, random.edge());
      const Index x = random.between(0, width - 1), y = random.between(0, source.frame.height - 1);
      source.frame.crop = {x, y, random.between(1, width - x), random.between(1, source.frame.height - y)};
      check_conversion(*converter, input, source, random.edge());
    }
  });
}

TEST_P(CameraFrames, AreAveragedHoweverFarTheyShrink) {
  for_each_case(4, [](Random& random) {
    Input input = random_input(random, 2, 3);
    input.options.filter = FrameFilter::antialias;
    input.options.fit = FrameFit::stretch;
    input.options.share = 1;
    auto converter = FrameConverter::create(input.info(), input.options, options());
    ASSERT_TRUE(converter) << converter.error();
    check_conversion(*converter, input, {random, random.pick({nv12, bgra, grey16}), 77, 101}, random.edge());
  });
}

TEST_P(CameraFrames, DoNotDependOnThreads) {
  for_each_case(2, [](Random& random) {
    const Input input = random_input(random, 150, 200);
    const RandomFrame source(random, random.pick({nv12, rgb}), 301, 173);
    std::vector<Tensor> results;
    for (const int threads : {1, 3}) {
      auto converter = FrameConverter::create(input.info(), input.options, options({}, threads));
      ASSERT_TRUE(converter && converter->convert(source.frame));
      results.push_back(converter->tensor());
    }
    EXPECT_TRUE(std::ranges::equal(results[0].bytes(), results[1].bytes()));
  });
}

/// The corners of the input, in the frame.
std::array<double, 4> corners(const FrameOptions& options, std::optional<Rectangle> crop = {}) {
  const std::vector<std::uint8_t> pixels(std::size_t{96} * 54);
  auto converter = FrameConverter::create({"x", DataType::uint8, {1, 32, 32}}, options);
  const FrameMapping mapping =
      *converter->convert({.format = grey, .width = 96, .height = 54, .data = pixels, .crop = crop});
  return {mapping.frame_x(0), mapping.frame_y(0), mapping.frame_x(32), mapping.frame_y(32)};
}

// The reference follows the mapping, so this is what fixes where the picture lands.
TEST(FrameMappings, LeadBackToTheFrame) {
  using Corners = std::array<double, 4>;
  EXPECT_EQ(corners({}), (Corners{0, 0, 96, 54}));
  EXPECT_EQ(corners({}, Rectangle{5, 7, 20, 10}), (Corners{5, 7, 25, 17}));
  EXPECT_EQ(corners({.fit = FrameFit::letterbox}), (Corners{0, -21, 96, 75}));
  EXPECT_EQ(corners({.fit = FrameFit::letterbox, .top_left = true}), (Corners{0, 0, 96, 96}));
  EXPECT_EQ(corners({.fit = FrameFit::letterbox}, Rectangle{10, 20, 5, 32}), (Corners{-3, 20, 29, 52}));
  EXPECT_EQ(corners({.fit = FrameFit::cover}, Rectangle{0, 0, 96, 48}), (Corners{24, 0, 72, 48}));
  EXPECT_EQ(corners({.fit = FrameFit::cover, .share = 0.5}, Rectangle{0, 0, 96, 48}),
            (Corners{36, 12, 60, 36}));
}

TEST(FrameBatches, AreWrittenOneItemAtATime) {
  auto converter =
      FrameConverter::create({"x", DataType::uint8, {3, 1, 2, 3}}, {.layout = FrameLayout::channels_last});
  ASSERT_TRUE(converter) << converter.error();
  const std::uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  ASSERT_TRUE(converter->convert({.format = bgr, .width = 2, .height = 1, .data = pixels}, 1));
  const std::uint8_t expected[18] = {0, 0, 0, 0, 0, 0, 3, 2, 1, 6, 5, 4};
  EXPECT_TRUE(std::ranges::equal(converter->tensor().values<std::uint8_t>(), expected));
}

TEST(FrameSizes, RoundChromaUp) {
  EXPECT_EQ(*frame_bytes(nv12, 1920, 1080), 3'110'400U);
  EXPECT_EQ(*frame_bytes(i420, 5, 3), 15U + 2 * 6);
  EXPECT_EQ(*frame_bytes(yuyv, 5, 3), 36U);
  EXPECT_EQ(*frame_bytes(bgra, 5, 3), 60U);
  EXPECT_FALSE(frame_bytes(rgb, 1 << 28, 1 << 28));
}

TEST(FrameFaults, AreNamedBeforeAnythingIsWritten) {
  auto converter = FrameConverter::create({"x", DataType::float32, {-1, 3, 4, 4}});
  ASSERT_TRUE(converter) << converter.error();
  const std::vector<std::uint8_t> bytes(5 * 3 + 6 * 2, 200);
  const Frame good{.format = nv12, .width = 5, .height = 3, .data = bytes};
  const auto with = [&]<class T>(T Frame::* field, const std::type_identity_t<T>& value) {
    Frame frame = good;
    frame.*field = value;
    return converter->convert(frame).error();
  };
  constexpr Index most = std::numeric_limits<Index>::max();
  EXPECT_TRUE(mentions(with(&Frame::data, good.data.first(26)), "plane 1 of the NV12 frame"));
  EXPECT_TRUE(mentions(with(&Frame::data, good.data.first(14)), "too short, at 14 bytes"));
  EXPECT_TRUE(mentions(with(&Frame::data, {}), "too short"));
  EXPECT_TRUE(mentions(with(&Frame::chroma, {{{good.data.first(11)}}}), "too short, at 11 bytes"));
  EXPECT_TRUE(mentions(with(&Frame::chroma, {{{good.data, 5}}}), "stride must be at least 6"));
  for (const Index stride : {Index{4}, Index{-5}, -most - 1})
    EXPECT_TRUE(mentions(with(&Frame::stride, stride), "stride must be at least 5"));
  for (const Index stride : {Index{6}, most / 2 + 1, most})
    EXPECT_TRUE(mentions(with(&Frame::stride, stride), "too short"));
  for (const Index size : {Index{0}, Index{-1}, most}) {
    EXPECT_TRUE(mentions(with(&Frame::width, size), "width and height"));
    EXPECT_TRUE(mentions(with(&Frame::height, size), "width and height"));
  }
  for (const Rectangle crop : {Rectangle{}, {1, 1, 2, -1}})
    EXPECT_TRUE(mentions(with(&Frame::crop, crop), "empty"));
  for (const Rectangle crop : {Rectangle{-1, 0, 2, 2}, {4, 0, 2, 2}, {0, 2, 2, 2}, {most, 0, most, 1}})
    EXPECT_TRUE(mentions(with(&Frame::crop, crop), "outside"));
  EXPECT_TRUE(mentions(with(&Frame::format, std::bit_cast<PixelFormat>(std::uint8_t{11})), "pixel format"));

  alignas(float) std::byte room[4 * 48 + 1];
  EXPECT_TRUE(mentions(converter->convert(good, 1).error(), "no item 1"));
  EXPECT_TRUE(mentions(converter->convert(good, std::span(room).first(191)).error(), "192 bytes"));
  EXPECT_TRUE(mentions(converter->convert(good, std::span(room).subspan(1)).error(), "aligned"));
  EXPECT_EQ(converter->convert({}).code(), ErrorCode::invalid_argument);
  EXPECT_EQ(std::ranges::count(converter->tensor().values<float>(), 0.0F), 48);
  EXPECT_TRUE(converter->convert(good));
}

TEST(FrameFaults, OfTheInputAndOptionsAreNamed) {
  const auto of_input = [](DataType type, const Shape& shape) {
    return FrameConverter::create({"x", type, shape}).error();
  };
  EXPECT_TRUE(mentions(of_input(DataType::int64, {1, 3, 4, 4}), "'x' takes int64"));
  EXPECT_TRUE(mentions(of_input(DataType::float32, {1, 784}), "3 or 4 axes"));
  EXPECT_TRUE(mentions(of_input(DataType::float32, {1, 3, -1, -1}), "a size for each axis"));
  EXPECT_TRUE(mentions(of_input(DataType::float32, {1, 4, 4, 4}), "1 or 3 channels"));
  EXPECT_NE(of_input(DataType::float32, {1, 3, 1 << 28, 1 << 28}), "");

  const auto of_options = [](const FrameOptions& options) {
    return FrameConverter::create({"x", DataType::uint8, {1, 3, 4, 4}}, options).error();
  };
  EXPECT_TRUE(mentions(of_options({.layout = FrameLayout::channels_last}), "1 or 3 channels"));
  EXPECT_TRUE(mentions(of_options({.pad = not_a_number}), "'pad'"));
  EXPECT_TRUE(mentions(of_options({.fit = FrameFit::cover, .share = 0}), "'share'"));
  EXPECT_TRUE(mentions(of_options({.share = 0.5}), "'cover'"));
  EXPECT_TRUE(mentions(of_options({.scale = infinity}), "finite"));
  EXPECT_TRUE(mentions(of_options({.deviation = {1, 1, 0}}), "'deviation'"));
  EXPECT_TRUE(mentions(of_options({.quantization = Quantization{DataType::int8}}), "the input's type"));
  EXPECT_TRUE(mentions(of_options({.quantization = Quantization{.scale = 0}}), "positive"));
}

}  // namespace
}  // namespace tilefold::test::frames
