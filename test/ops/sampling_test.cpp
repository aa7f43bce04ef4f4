// Resize, GridSample, the pools of regions and MaxUnpool: their coordinates, float64 and long sums.
#include <cmath>

#include "support/wide.hpp"

namespace tilefold::test::sampling {
namespace {

using wide::near;
using wide::result_of;
using wide::values_of;

const Attr bilinear("mode", "linear");
Attr mapping(const char* mode) { return {"coordinate_transformation_mode", mode}; }

/// Linear interpolation, held at the ends.
double sample(const std::vector<double>& values, double position) {
  const double x = std::clamp(position, 0.0, static_cast<double>(values.size() - 1));
  const auto left = static_cast<std::size_t>(x);
  return std::lerp(values[left], values[std::min(left + 1, values.size() - 1)], x - std::floor(x));
}

Tensor flat(const Shape& shape, float value) {
  return floats(shape, std::vector(static_cast<std::size_t>(checked_product(shape)), value));
}

TEST(Sampling, SymmetricResizeMapsCentreToCentre) {
  for (const Index size : {3, 9, 15}) {
    for (int tenths = 4; tenths < 40; ++tenths) {
      const Tensor scale = row({static_cast<float>(tenths) / 10});
      for (const char* rounding : {"floor", "ceil"}) {
        const std::vector<double> y =
            values_of(result_of("Resize", {counting({size}), {}, scale},
                                {mapping("half_pixel_symmetric"), {"nearest_mode", rounding}}));
        if (y.size() % 2 == 0) continue;
        EXPECT_EQ(y[y.size() / 2], static_cast<double>(size - 1) / 2)
            << size << " by " << tenths << " tenths";
      }
    }
  }
}

TEST(Sampling, ResizeInterpolatesFloat64AtFractionalSizes) {
  const Tensor x = wide::random({9});
  for (const float scale : {0.5F, 0.7F, 1.3F, 2.5F}) {
    const double size = std::floor(9 * scale);
    std::vector<double> cornered, centred;
    for (int i = 0; i < size; ++i) {
      cornered.push_back(sample(values_of(x), i * 8 / (size - 1)));
      centred.push_back(sample(values_of(x), 4.5 * (1 - size / (9.0 * scale)) + (i + 0.5) / scale - 0.5));
    }
    EXPECT_TRUE(
        near(result_of("Resize", {x, {}, row({scale})}, {bilinear, mapping("align_corners")}), cornered));
    EXPECT_TRUE(near(result_of("Resize", {x, {}, row({scale})}, {bilinear, mapping("half_pixel_symmetric")}),
                     centred));
  }
  expect("Resize", {counting({9}), {}, row({0.5})}, {bilinear, mapping("align_corners")},
         row({0, 8.0F / 3, 16.0F / 3, 8}));
}

TEST(Sampling, ResizeRoundsAndSaturatesIntegers) {
  expect("Resize", {list({0, 10}), {}, {}, list({4})}, {bilinear, mapping("align_corners")},
         list({0, 3, 7, 10}));
  const Tensor step = typed<std::uint16_t>(DataType::uint16, {0, 0, 65535, 65535});
  const std::vector<double> y = values_of(result_of("Resize", {step, {}, row({2})}, {{"mode", "cubic"}}));
  EXPECT_TRUE(std::ranges::is_sorted(y)) << "the overshoot wrapped";
  EXPECT_EQ(y.back(), 65535);
  expect_refusal("Resize", {typed<std::uint8_t>(DataType::boolean, {1}), {}, row({2})}, {bilinear}, "bool");
}

TEST(Sampling, GridSampleTakesFloat64AndIntegers) {
  const Tensor x = wide::random({2, 2, 5});
  const Tensor grid = wide::random({2, 3, 1}, 2);
  const std::vector<double> pixels = values_of(x), points = values_of(grid);
  std::vector<double> expected;
  for (Index i = 0; i < 12; ++i) {
    const auto first = pixels.begin() + i / 3 * 5;
    expected.push_back(sample({first, first + 5}, (points[i / 6 * 3 + i % 3] + 1) * 2));
  }
  EXPECT_TRUE(near(result_of("GridSample", {x, grid}, {{"align_corners", 1}}), expected));
  expect("GridSample", {integers({1, 1, 2}, {123456789, 5}), floats({1, 2, 1}, {1, -1})},
         {{"mode", "nearest"}, {"align_corners", 1}}, integers({1, 1, 2}, {5, 123456789}), 20);
}

TEST(Sampling, RegionsArePooledInFloat64) {
  const Tensor x = wide::random({1, 2, 2, 2});
  const std::vector<double> v = values_of(x);
  EXPECT_TRUE(near(result_of("RoiAlign", {x, Tensor::own<double>({1, 4}, {0, 0, 2, 2}), list({0})}),
                   {(v[0] + v[1] + v[2] + v[3]) / 4, (v[4] + v[5] + v[6] + v[7]) / 4}));
  EXPECT_TRUE(near(result_of("MaxRoiPool", {x, Tensor::own<double>({1, 5}, {0, 0, 0, 1, 1})},
                             {{"pooled_shape", Shape{1, 1}}}),
                   {std::max({v[0], v[1], v[2], v[3]}), std::max({v[4], v[5], v[6], v[7]})}, 0));
}

TEST(Sampling, MaxUnpoolRestoresAnySize) {
  const std::vector<Attr> window{{"kernel_shape", Shape{2}}, {"strides", Shape{2}}};
  const Tensor peaks = floats({1, 2, 1}, {7, 8});
  const Tensor places = integers({1, 2, 1}, {1, 3});
  expect("MaxUnpool", {peaks, places, list({1, 2, 3})}, window, floats({1, 2, 3}, {0, 7, 0, 8, 0, 0}));
  expect_refusal("MaxUnpool", {peaks, places, list({1, 2, 1})}, window, "out of range");
  expect_refusal("MaxUnpool", {peaks, places, list({1, 2, 0})}, window, "out of range");
  expect_refusal("MaxUnpool", {peaks, places, list({6})}, window, "shape 3");
}

TEST(Sampling, LongSumsKeepTheirDigits) {
  constexpr float value = 0.1F;
  constexpr double tolerance = 3e-8;
  const Tensor image = flat({1, 1, 300, 300}, value);
  EXPECT_TRUE(
      near(result_of("RoiAlign", {image, floats({1, 4}, {0, 0, 300, 300}), list({0})}), {value}, tolerance));
  EXPECT_TRUE(
      near(result_of("Resize", {flat({90000}, value), {}, {}, list({2})}, {bilinear, {"antialias", 1}}),
           {value, value}, tolerance));

  const Tensor places = integers({90000}, std::vector<std::int64_t>(90000));
  EXPECT_TRUE(
      near(result_of("ScatterElements", {row({0}), places, flat({90000}, value)}, {{"reduction", "add"}}),
           {90000.0 * value}, 1e-7));
  Builder net;
  EXPECT_TRUE(near(net.result(net.op("Mean", Names(2000, net.input(row({value}))))), {value}, 2 * tolerance));
}

}  // namespace
}  // namespace tilefold::test::sampling
