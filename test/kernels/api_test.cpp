// `Conv2d` as a user calls it, and what the public kernel functions say to bad arguments.
#include <tilefold/tilefold.hpp>

#include "kernels/layer.hpp"
#include "support/reference_conv.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(PublicConv);

constexpr Index huge = std::numeric_limits<Index>::max();

std::span<float> span_of(const Matrix& matrix) { return {matrix.data(), matrix.size()}; }

void check_conv2d(Random& random, const ConvShape& shape, const Options& options) {
  const Matrix input = random.exact(shape.height * shape.width, shape.in_channels);
  const Matrix planes = random.blank(input.columns(), input.rows());
  planes.fill([&](Index channel, Index pixel) { return input(pixel, channel); });
  const Matrix weights = random.exact(1, shape.weight_count());
  const Matrix bias = random.exact(1, random.chance() ? shape.out_channels : 0);
  const Matrix slopes = random.exact(1, shape.out_channels);
  const bool planar = random.chance();
  // The parameters are copies, which are unmapped before the first run.
  auto conv = Conv2d::create(shape,
                             {span_of(weights.clone()),
                              span_of(bias.clone()),
                              {Activation::Kind::prelu, 0, 0, slopes.clone().data()},
                              planar},
                             options);
  ASSERT_TRUE(conv) << conv.error();
  EXPECT_GE(conv->packed_bytes(), weights.size() * sizeof(float));

  const std::vector<double> sums = reference_conv(shape, input.data(), weights.data());
  for (const Index residual_rows : {shape.out_pixels(), Index{0}}) {
    const Matrix residual = random.exact(residual_rows, shape.out_channels);
    const Matrix output = random.blank(shape.out_pixels(), shape.out_channels);
    ASSERT_TRUE(conv->run(span_of(planar ? planes : input), span_of(output), span_of(residual)));
    const auto expected = [&](Index i, Index j) {
      const double sum = sums[static_cast<std::size_t>(i * shape.out_channels + j)] +
                         (bias.size() > 0 ? bias(0, j) : 0) + (residual_rows > 0 ? residual(i, j) : 0);
      return sum < 0 ? sum * slopes(0, j) : sum;
    };
    EXPECT_TRUE(output.matches(expected, {.absolute = conv->algorithm().starts_with("winograd") ? 5e-4 : 0}))
        << conv->algorithm() << " on " << describe(shape);
  }
}

TEST_P(PublicConv, CopiesItsParametersAndRunsEveryAlgorithm) {
  for_each_case(2, [](Random& random) {
    for (const ConvShape& shape :
         {square_conv(7, 9, 11, 3), square_conv(7, 3, 11, 5, 2), square_conv(7, 9, 9, 3, 1, 9)}) {
      for (const ConvAlgorithm algorithm : every_algorithm)
        check_conv2d(random, shape, options(algorithm, 2));
    }
  });
}

bool keeps_denormals() {
  const volatile float least = std::numeric_limits<float>::min();
  const volatile float half = least / 2;
  return half * 2 == least;
}

// Times 2^100, the denormal would be far from zero had it been kept.
TEST_P(PublicConv, FlushesDenormalsAndRestoresTheCallersMode) {
#if !defined(__SSE2__) && !defined(__aarch64__) && !(defined(__arm__) && defined(__ARM_FP))
  GTEST_SKIP() << "this CPU has no mode that flushes denormals";
#endif
  const ConvShape shape = square_conv(20, 16, 16, 3);
  for (const auto& [weight, value] : {std::pair(0x1p-130F, 0x1p100F), std::pair(0x1p100F, 0x1p-130F)}) {
    const std::vector<float> weights(static_cast<std::size_t>(shape.weight_count()), weight);
    const std::vector<float> input(static_cast<std::size_t>(shape.out_pixels() * 16), value);
    const auto zero = [](Index, Index) { return 0.0; };
    for (const ConvAlgorithm algorithm :
         {ConvAlgorithm::direct, ConvAlgorithm::im2col, ConvAlgorithm::winograd_f2}) {
      auto conv = Conv2d::create(shape, {weights}, options(algorithm, 2));
      ASSERT_TRUE(conv) << conv.error();
      const Matrix output(shape.out_pixels(), 16);
      ASSERT_TRUE(conv->run(input, span_of(output)));
      EXPECT_TRUE(keeps_denormals());
      EXPECT_TRUE(output.matches(zero)) << conv->algorithm();
    }
    const Matrix c(20, 16);
    ASSERT_TRUE(gemm({20, 16, 16}, {input.data(), 16}, {weights.data(), 16}, {c.data(), 16}, options()));
    EXPECT_TRUE(keeps_denormals());
    EXPECT_TRUE(c.matches(zero));
  }
}

class BadArguments : public testing::Test {
 protected:
  [[nodiscard]] std::string gemm_error(GemmShape shape, const Options& options = {}) const {
    return gemm(shape, a_.view(), a_.view(), output_, options).error();
  }

  [[nodiscard]] std::string shape_error(FunctionRef<void(ConvShape&)> spoil) const {
    ConvShape shape = shape_;
    spoil(shape);
    return Conv2d::create(shape, {weights_}).error();
  }

  void TearDown() override { EXPECT_TRUE(c_.untouched(0, 0)); }

  Matrix a_ = Random().exact(4, 4);
  Matrix c_{4, 4};
  GemmOutput output_{c_.data(), 4};
  ConvShape shape_ = square_conv(2, 4, 4, 3);
  std::vector<float> weights_ = std::vector<float>(144, 1);
};

TEST_F(BadArguments, Options) {
  for (const auto& [options, cause] : {std::pair<Options, std::string>{{.threads = -1}, "threads"},
                                       {{.threads = 1 << 30}, "threads"},
                                       {{.isa = "mmx"}, "mmx"}}) {
    EXPECT_TRUE(mentions(gemm_error({4, 4, 4}, options), cause));
    EXPECT_TRUE(mentions(PackedGemm::create({4, 4, 4}, a_.view(), options).error(), cause));
    EXPECT_TRUE(mentions(Conv2d::create(shape_, {weights_}, options).error(), cause));
  }
}

TEST_F(BadArguments, AProviderThatTheBuildLacks) {
  if (cpu_info()->blis) GTEST_SKIP() << "this build has BLIS";
  EXPECT_TRUE(mentions(gemm_error({4, 4, 4}, {.gemm = GemmProvider::blis}), "BLIS"));
}

TEST_F(BadArguments, GemmSizes) {
  for (const GemmShape shape : {GemmShape{-1, 4, 4}, {4, -1, 4}, {4, 4, -1}}) {
    EXPECT_TRUE(mentions(gemm_error(shape), "negative"));
    EXPECT_TRUE(mentions(PackedGemm::create(shape, a_.view()).error(), "negative"));
  }
  for (const GemmShape shape : {GemmShape{huge, 4, 4}, {4, huge, 4}, {4, 4, huge}})
    EXPECT_NE(gemm_error(shape), "");
  EXPECT_FALSE(PackedGemm::create({4, huge, huge}, a_.view()));
}

TEST_F(BadArguments, GemmOperands) {
  EXPECT_FALSE(gemm({4, 4, 4}, {nullptr, 4}, a_.view(), output_));
  EXPECT_FALSE(gemm({4, 4, 4}, a_.view(), {nullptr, 4}, output_));
  EXPECT_FALSE(gemm({4, 4, 4}, a_.view(), a_.view(), {nullptr, 4}));
  EXPECT_TRUE(mentions(gemm({4, 4, 4}, a_.view(), a_.view(), {c_.data(), 3}).error(), "stride"));
  EXPECT_FALSE(PackedGemm::create({4, 4, 4}, {nullptr, 4}));
}

TEST_F(BadArguments, PackedGemmRuns) {
  auto packed = PackedGemm::create({4, 4, 4}, a_.view());
  ASSERT_TRUE(packed) << packed.error();
  EXPECT_FALSE(packed->run(-1, a_.view(), output_));
  EXPECT_FALSE(packed->run(huge, a_.view(), output_));
  EXPECT_FALSE(packed->run(4, {nullptr, 4}, output_));
  EXPECT_FALSE(packed->run(4, a_.view(), {c_.data(), 3}));
}

TEST_F(BadArguments, ConvSizes) {
  ASSERT_EQ(shape_error([](ConvShape&) {}), "");
  for (Index ConvShape::* size : {&ConvShape::batch, &ConvShape::height, &ConvShape::width,
                                  &ConvShape::in_channels, &ConvShape::out_channels, &ConvShape::groups}) {
    for (const Index value : {Index{-1}, huge})
      EXPECT_NE(shape_error([&](ConvShape& s) { s.*size = value; }), "");
  }
  for (const Index groups : {0, 3})
    EXPECT_TRUE(mentions(shape_error([&](ConvShape& s) { s.groups = groups; }), "group"));
}

TEST_F(BadArguments, ConvWindows) {
  for (Window ConvShape::* axis : {&ConvShape::y, &ConvShape::x}) {
    const auto error_with = [&](Index Window::* field, Index value) {
      return shape_error([&](ConvShape& shape) { shape.*axis.*field = value; });
    };
    for (Index Window::* field : {&Window::size, &Window::stride, &Window::dilation})
      EXPECT_NE(error_with(field, 0), "");
    for (Index Window::* field : {&Window::size, &Window::dilation, &Window::pad_begin, &Window::pad_end}) {
      EXPECT_NE(error_with(field, -1), "");
      EXPECT_NE(error_with(field, huge), "");
    }
  }
}

TEST_F(BadArguments, ConvParameters) {
  const std::span<const float> all = weights_;
  EXPECT_TRUE(mentions(Conv2d::create(shape_, {all.first(143)}).error(), "weights"));
  EXPECT_TRUE(mentions(Conv2d::create(shape_, {all, all.first(3)}).error(), "bias"));
  EXPECT_TRUE(mentions(Conv2d::create(shape_, {all, {}, {Activation::Kind::prelu}}).error(), "slopes"));
}

TEST_F(BadArguments, ConvRuns) {
  auto conv = Conv2d::create(shape_, {weights_});
  ASSERT_TRUE(conv) << conv.error();
  const std::span<float> input = span_of(a_);
  const std::span<float> output = span_of(c_);
  EXPECT_TRUE(mentions(conv->run(input.first(15), output).error(), "input"));
  EXPECT_TRUE(mentions(conv->run(input, output.first(15)).error(), "output"));
  EXPECT_TRUE(mentions(conv->run(input, output, input.first(15)).error(), "residual"));
  EXPECT_TRUE(mentions(conv->run(output, output).error(), "overlap"));
  EXPECT_TRUE(mentions(conv->run(input, output, output).error(), "overlap"));
}

}  // namespace
}  // namespace tilefold::test
