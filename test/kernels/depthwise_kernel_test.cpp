#include "core/arithmetic.hpp"
#include "kernels/epilogue.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(DepthwiseKernel);

/// Supplies operands for the geometry in `row`.
void check_row(const KernelTable& table, Random& random, DepthwiseRow row) {
  SCOPED_TRACE(concat("rows, taps, stride, dilation, first column, width, count, channels = ",
                      Shape{row.rows, row.taps, row.stride, row.dilation, row.first_column, row.input_width,
                            row.count, row.channels}));
  const Matrix input = random.exact(row.rows * row.input_width, row.channels, random.gap());
  const Matrix weights = random.exact(row.rows * row.taps, row.channels);
  const Matrix output = random.blank(row.count, row.channels, random.gap());
  const TestEpilogue epilogue(random, row.count, row.channels);
  row.input = input.data();
  row.pixel_stride = input.stride();
  row.row_stride = row.input_width * input.stride();
  row.weights = weights.data();
  row.output = output.data();
  row.output_stride = output.stride();
  row.epilogue = epilogue.get();
  table.depthwise(row);

  const auto expected = [&](Index i, Index channel) {
    double sum = 0;
    for (Index tap = 0; tap < weights.rows(); ++tap) {
      const Index x = row.first_column + i * row.stride + tap % row.taps * row.dilation;
      if (x < 0 || x >= row.input_width) continue;
      sum += double{input(tap / row.taps * row.input_width + x, channel)} * weights(tap, channel);
    }
    return epilogue.apply(sum, i, channel);
  };
  EXPECT_TRUE(output.matches(expected, activation_tolerance));
}

TEST_P(DepthwiseKernel, UsualFiltersAtEveryWidth) {
  for_each_case(1, [](Random& random) {
    for (const Index taps : {3, 5, 7}) {
      for (const Index stride : {1, 2}) {
        for (Index width = 1; width <= 30 && !HasFailure(); ++width) {
          check_row(kernels(), random,
                    {.input_width = width,
                     .rows = random.chance() ? taps : random.between(1, taps),
                     .channels = random.between(1, 3 * kernels().lanes),
                     .taps = taps,
                     .stride = stride,
                     .first_column = -(taps / 2),
                     .count = ceil_div(width, stride)});
        }
      }
    }
  });
}

TEST_P(DepthwiseKernel, AnyFilterAnywhereOverTheRow) {
  for_each_case(200, [](Random& random) {
    check_row(kernels(), random,
              {.input_width = random.between(1, 30),
               .rows = random.between(0, 5),
               .channels = random.between(1, 3 * kernels().lanes),
               .taps = random.between(1, 7),
               .stride = random.pick({1, 1, 2, 3}),
               .dilation = random.pick({1, 1, 2, 3}),
               .first_column = random.between(-12, 5),
               .count = random.between(1, 24)});
  });
}

}  // namespace
}  // namespace tilefold::test
