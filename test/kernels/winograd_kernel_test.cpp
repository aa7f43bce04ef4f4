// Whatever their points, the transforms are right if a product between them gives the convolution.
#include "core/arithmetic.hpp"
#include "kernels/epilogue.hpp"
#include "microkernels/winograd_variants.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(WinogradTransforms);

/// Multiplies each channel of `transformed` by the transform of one square filter.
void apply_filter(const WinogradVariant& variant, const Matrix& filter, const Matrix& transformed,
                  Index channels) {
  for (int point = 0; point < transformed.rows(); ++point) {
    const WinogradRow down = winograd_filter_row(variant, point / variant.points());
    const WinogradRow across = winograd_filter_row(variant, point % variant.points());
    double factor = 0;
    for (int y = 0; y < variant.taps; ++y) {
      for (int x = 0; x < variant.taps; ++x) factor += down.at[y] * filter(y, x) * across.at[x];
    }
    for (Index c = 0; c < channels; ++c)
      transformed(point, c) = static_cast<float>(transformed(point, c) * factor);
  }
}

double filtered(const WinogradInput& tile, const Matrix& image, const Matrix& filter, Index row, Index column,
                Index channel) {
  double sum = 0;
  for (Index tap = 0; tap < filter.rows() * filter.columns(); ++tap) {
    const Index y = tile.top + row + tap / filter.columns();
    const Index x = tile.left + column + tap % filter.columns();
    if (y < 0 || y >= tile.height || x < 0 || x >= tile.width) continue;
    sum +=
        double{image(y * tile.width + x, channel)} * filter(tap / filter.columns(), tap % filter.columns());
  }
  return sum;
}

/// Inside the image, across its border, or outside it altogether.
WinogradInput draw_tile(Random& random, Index points, Index channels) {
  if (random.chance())
    return {.height = points + 1, .width = points + 2, .top = 1, .left = 2, .channels = channels};
  return {.height = random.between(1, points + 2),
          .width = random.between(1, points + 2),
          .top = random.between(-points, 3),
          .left = random.between(-points, 3),
          .channels = channels};
}

void check_tile(const KernelTable& table, int index, Random& random) {
  const WinogradVariant& variant = winograd_variants[index];
  const Index points = variant.points();
  const Index channels = random.between(1, 3 * table.lanes);
  WinogradInput tile = draw_tile(random, points, channels);
  const Matrix image = random.exact(tile.height * tile.width, channels, random.gap());
  const Matrix filter = random.exact(variant.taps, variant.taps);
  const Matrix transformed = random.blank(points * points, round_up(channels, table.lanes), random.gap());
  tile.image = image.data();
  tile.pixel_stride = image.stride();
  tile.row_stride = tile.width * image.stride();
  tile.transformed = transformed.data();
  tile.point_stride = transformed.stride();
  table.winograd[index].input(tile);
  apply_filter(variant, filter, transformed, channels);

  const Index rows = random.chance() ? variant.outputs : random.between(1, variant.outputs);
  const Index columns = random.chance() ? variant.outputs : random.between(1, variant.outputs);
  const Index width = columns + random.between(0, 2);
  const Matrix output = random.blank((rows - 1) * width + columns, channels, random.gap());
  const TestEpilogue epilogue(random, output.rows(), channels, true);
  const auto beside_tile = [&](Index pixel) { return pixel % width >= columns; };
  constexpr float neighbour = 99;
  output.fill([&](Index pixel, Index) { return beside_tile(pixel) ? neighbour : not_a_number; });
  table.winograd[index].output({.transformed = transformed.data(),
                                .point_stride = transformed.stride(),
                                .channels = channels,
                                .output = output.data(),
                                .pixel_stride = output.stride(),
                                .image_width = width,
                                .rows = rows,
                                .columns = columns,
                                .epilogue = epilogue.get()});
  const auto expected = [&](Index pixel, Index channel) -> double {
    if (beside_tile(pixel)) return neighbour;
    return epilogue.apply(filtered(tile, image, filter, pixel / width, pixel % width, channel), pixel,
                          channel);
  };
  EXPECT_TRUE(output.matches(expected, {.absolute = 2e-4}));
}

TEST_P(WinogradTransforms, ConvolveOneTileOfEachVariant) {
  for (int index = 0; index < winograd_variant_count; ++index) {
    SCOPED_TRACE(concat("variant ", index));
    for_each_case(50, [&](Random& random) { check_tile(kernels(), index, random); });
  }
}

}  // namespace
}  // namespace tilefold::test
