// Whole matrix products: the driver, and the public functions over it.
#include "gemm/gemm.hpp"

#include <tilefold/cpu.hpp>
#include <tilefold/kernels.hpp>

#include "gemm/half_gemm.hpp"
#include "kernels/epilogue.hpp"
#include "kernels/product.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(Products);

/// Mostly small; sometimes long enough on one axis to need several cache blocks.
GemmShape draw_shape(Random& random) {
  GemmShape shape{random.pick<Index>({1, random.between(2, 30), random.between(2, 30)}),
                  random.between(1, 70), random.between(0, 20)};
  switch (random.between(0, 11)) {
    case 0: return {shape.m / 2 + 1, shape.n / 2 + 1, random.between(max_kc, 2 * max_kc + 100)};
    case 1: return {random.between(300, 900), shape.n / 2 + 1, shape.k};
    case 2: return {shape.m / 2 + 1, random.between(500, 1500), shape.k};
    default: return shape;
  }
}

Result<> multiply(const RandomProduct& product, bool prepacked, GemmOutput c, const Options& options,
                  Index usual_m) {
  if (!prepacked) return gemm(product.shape, product.a.view(), product.b.view(), c, options);
  auto packed = PackedGemm::create({usual_m, product.shape.n, product.shape.k}, product.b.view(), options);
  if (!packed) return Failure{packed.error()};
  return packed->run(product.shape.m, product.a.view(), c);
}

void check_public(Random& random, GemmShape shape, bool prepacked, const Options& options) {
  const RandomProduct product(random, shape);
  SCOPED_TRACE(product.name());
  const float alpha = random.pick({1.0F, 1.0F, -0.5F, 0.0F});
  const float beta = random.pick({0.0F, 0.0F, 1.0F, -2.0F});
  const Matrix old = random.exact(shape.m, shape.n, random.gap());
  const Matrix c = beta == 0 ? random.blank(shape.m, shape.n, random.gap()) : old.clone();
  const Index usual_m = random.pick<Index>({shape.m, shape.m, 1, 1000});
  const Result<> result = multiply(product, prepacked, {c.data(), c.stride(), alpha, beta}, options, usual_m);
  ASSERT_TRUE(result) << result.error();
  EXPECT_TRUE(
      c.matches([&](Index i, Index j) { return alpha * product.at(i, j) + double{beta} * old(i, j); }));
}

TEST_P(Products, GemmTakesAnyStridesAlphaAndBeta) {
  for_each_case(80, [](Random& random) { check_public(random, draw_shape(random), false, options()); });
}

TEST_P(Products, PackedGemmTakesAnyStridesAlphaBetaAndRows) {
  for_each_case(80, [](Random& random) { check_public(random, draw_shape(random), true, options()); });
}

/// Any strides of B, a scale for each column, and another number of rows than was planned for.
void check_half_gemm(Random& random, const KernelTable& table, GemmShape shape) {
  const Matrix a = random.exact(shape.m, shape.k);
  const bool transposed = random.chance();
  const Matrix b = transposed ? random.exact(shape.n, shape.k) : random.exact(shape.k, shape.n);
  const Matrix scale = random.exact(1, random.chance() ? shape.n : 0);
  const TestEpilogue epilogue(random, shape.m, shape.n);
  const HalfGemm gemm(table, {random.pick<Index>({shape.m, 1, 1000}), shape.n, shape.k},
                      {.data = b.data(), .scale = {scale.data(), scale.size()}}, transposed ? 1 : shape.n,
                      transposed ? shape.k : 1);
  const Matrix c = random.blank(shape.m, shape.n);
  Stage<Half> stage;
  gemm.run(shape.m, stage(a), stage(c), epilogue.get(stage), Workers(random.pick({1, 3}), 0));
  stage.read_back(c);
  const auto expected = [&](Index i, Index j) {
    double sum = 0;
    for (Index p = 0; p < shape.k; ++p) sum += a(i, p) * (transposed ? b(j, p) : b(p, j));
    return epilogue.apply(scale.size() > 0 ? sum * scale(0, j) : sum, i, j);
  };
  EXPECT_TRUE(c.matches(expected, epilogue.tolerance()))
      << "m, n, k = " << concat(Shape{shape.m, shape.n, shape.k});
}

TEST_P(Halves, GemmTakesAnyShapeAndEpilogue) {
  for_each_case(12, DataType::float16, [](Random& random) {
    check_half_gemm(random, kernels(),
                    {random.pick({1, 2, 7, 23}), random.between(1, 70), random.between(0, 30)});
  });
  // Around the depth at which sums move to float32, and with many columns or rows of those.
  Random random(0, Edge::end, DataType::float16);
  for (const GemmShape shape :
       {GemmShape{3, 9, 1280}, {3, 9, 1281}, {2, 9, 2049}, {1, 270, 2100}, {131, 2, 2100}})
    check_half_gemm(random, kernels(), shape);
}

TEST_P(Products, EmptyShapesWork) {
  for_each_case(6, [](Random& random) {
    for (const GemmShape shape : {GemmShape{0, 5, 3}, {5, 0, 3}, {5, 19, 0}, {1, 19, 0}, {0, 0, 0}}) {
      for (const bool prepacked : {false, true}) check_public(random, shape, prepacked, options());
    }
  });
}

TEST_P(Products, SeveralBlocksOnEveryAxis) {
  Random random;
  for (const bool prepacked : {false, true}) {
    for (const GemmShape shape :
         {GemmShape{261, 19, max_kc + 5}, {8, 531, max_kc + 5}, {1, 531, 2 * max_kc + 5}}) {
      check_public(random, shape, prepacked, options(ConvAlgorithm::automatic, 2));
    }
  }
}

TEST_P(Products, PackedGemmKeepsItsOwnB) {
  Random random;
  const Matrix a = random.exact(7, 1);
  const Matrix b = random.exact(1, 19);
  const Matrix original = b.clone();
  auto packed = PackedGemm::create({7, 19, 1}, b.view(), options());
  ASSERT_TRUE(packed) << packed.error();
  b.fill([](Index, Index) { return not_a_number; });
  for (const Index m : {7, 1, 3}) {
    const Matrix c(m, 19);
    ASSERT_TRUE(packed->run(m, a.view(), {c.data(), c.stride()}));
    EXPECT_TRUE(c.matches([&](Index i, Index j) { return a(i, 0) * original(0, j); }));
  }
}

TEST_P(Products, ThreadsDoNotChangeABit) {
  Random random;
  for (const GemmShape shape : {GemmShape{301, 17, 150}, {13, 401, 150}, {1, 701, 1100}, {31, 37, 1100}}) {
    const RandomProduct product(random, shape, false);
    SCOPED_TRACE(product.name());
    for (const bool prepacked : {false, true}) {
      const auto result_on = [&](int threads) {
        const Matrix c(shape.m, shape.n);
        EXPECT_TRUE(multiply(product, prepacked, {c.data(), c.stride(), 0.3F},
                             options(ConvAlgorithm::automatic, threads), shape.m));
        return c;
      };
      const Matrix serial = result_on(1);
      for (const int threads : {2, 3, 5})
        EXPECT_TRUE(result_on(threads).has_bits_of(serial)) << threads << " threads";
    }
  }
}

void check_driver(Random& random, const Backend& backend) {
  const GemmShape shape = draw_shape(random);
  const RandomProduct product(random, shape);
  SCOPED_TRACE(product.name());
  const MatrixView& b = product.b.view();
  const bool constant = random.chance();
  const Matrix scale = random.exact(1, constant && random.chance() ? shape.n : 0);
  const Weights weights{.data = b.data, .scale = {scale.data(), scale.size()}};
  const Gemm driver =
      constant ? Gemm(backend, shape, weights, b.row_stride, b.column_stride) : Gemm(backend, shape);

  const Matrix c = random.blank(shape.m, shape.n, random.gap());
  TestEpilogue epilogue(random, shape.m, shape.n);
  if (random.chance()) epilogue.accumulate_into(c);
  const GemmArgs args{.m = shape.m,
                      .a = product.a.view(),
                      .b = constant ? MatrixView{} : b,
                      .c = c.data(),
                      .c_stride = c.stride(),
                      .alpha = random.pick({1.0F, -0.5F}),
                      .epilogue = epilogue.get()};
  if (random.chance()) {
    driver.run(args, Workers(2, driver.workspace_bytes()));
  } else {
    const auto scratch = guarded_memory(driver.workspace_bytes(), random.edge());
    driver.run_alone(args, static_cast<float*>(scratch.get()));
  }
  const auto expected = [&](Index i, Index j) {
    return epilogue.apply(args.alpha * product.at(i, j) * (scale.size() > 0 ? scale(0, j) : 1), i, j);
  };
  EXPECT_TRUE(c.matches(expected, activation_tolerance));
}

TEST_P(Products, DriverFusesEpiloguesAndScales) {
  for_each_case(100, [](Random& random) { check_driver(random, {&kernels()}); });
}

TEST_P(Products, DriverPacksCachedWeightsOnce) {
  const Matrix b = Random().exact(20, 20);
  WeightCache cache;
  const Weights weights{.data = b.data(), .cache = &cache, .id = 1};
  const auto prepare = [&](Index row_stride, Index column_stride) {
    return Gemm({&kernels()}, {8, 20, 20}, weights, row_stride, column_stride);
  };
  EXPECT_GE(prepare(20, 1).packed_bytes(), b.size() * sizeof(float));
  prepare(20, 1);
  EXPECT_EQ(cache.size(), 1U);
  prepare(1, 20);
  EXPECT_EQ(cache.size(), 2U) << "the transpose is another form";
}

class Blis : public testing::Test {
 protected:
  void SetUp() override {
    if (!cpu_info()->blis) GTEST_SKIP() << "this build has no BLIS";
  }

  const Options blis_{.threads = 1, .gemm = GemmProvider::blis};
};

TEST_F(Blis, ServesThePublicFunctions) {
  for_each_case(60,
                [&](Random& random) { check_public(random, draw_shape(random), random.chance(), blis_); });
}

TEST_F(Blis, ServesTheDriver) {
  for_each_case(100, [&](Random& random) { check_driver(random, select_backend(blis_)); });
}

TEST_F(Blis, AgreesWithTheNativeKernelsOnALargeProduct) {
  Random random;
  const RandomProduct product(random, {391, 1103, 1201}, false);
  const Matrix expected(391, 1103);
  ASSERT_TRUE(multiply(product, false, {expected.data(), expected.stride()}, blis_, 391));
  for (const bool prepacked : {false, true}) {
    const Matrix c(391, 1103);
    ASSERT_TRUE(multiply(product, prepacked, {c.data(), c.stride()}, {.threads = 2}, 391));
    EXPECT_TRUE(c.matches([&](Index i, Index j) { return expected(i, j); }, {.absolute = 3e-4}));
  }
}

}  // namespace
}  // namespace tilefold::test
