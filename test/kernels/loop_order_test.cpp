// The six loop orders, and the micro-kernel that four of them share.
#include <bit>

#include <tilefold/loop_order.hpp>

#include "core/parallel.hpp"
#include "gemm/long_sums.hpp"
#include "gemm/orders/b_resident.hpp"
#include "gemm/orders/c_resident.hpp"
#include "kernels/product.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(LoopOrders);

/// Checks every order against one float64 reference. The operands are such that every sum is exact.
void check_orders(Random& random, GemmShape shape, const Options& options) {
  const RandomProduct product(random, shape);
  SCOPED_TRACE(product.name());
  const float alpha = random.pick({1.0F, 1.0F, -0.5F, 0.0F});
  const float beta = random.pick({0.0F, 0.0F, 1.0F, -2.0F});
  const Matrix old = random.exact(shape.m, shape.n, random.gap());
  const Matrix expected = random.blank(shape.m, shape.n);
  expected.fill([&](Index i, Index j) { return alpha * product.at(i, j) + double{beta} * old(i, j); });
  for (const LoopOrder order : loop_orders) {
    const Matrix c = beta == 0 ? random.blank(shape.m, shape.n, random.gap()) : old.clone();
    const Result<> result =
        gemm(order, shape, product.a.view(), product.b.view(), {c.data(), c.stride(), alpha, beta}, options);
    ASSERT_TRUE(result) << result.error();
    EXPECT_TRUE(c.matches([&](Index i, Index j) { return expected(i, j); })) << loop_order_name(order);
  }
}

TEST_P(LoopOrders, TheMicroKernelKeepsWithinItsOperands) {
  const ResidentKernel kernel = resident_kernel(kernels());
  ASSERT_EQ(kernel.nr % kernels().lanes, 0);
  for_each_case(4, [&](Random& random) {
    for (Index vectors = 1; vectors <= kernel.nr / kernels().lanes; ++vectors) {
      const Index rows = random.between(1, 9);
      const bool adds = random.chance();
      const Matrix a = random.exact(rows, kernel.kr);
      const Matrix b = random.exact(kernel.kr, vectors * kernels().lanes, random.gap());
      const Matrix old = random.exact(rows, b.columns());
      const Matrix c = adds ? old.clone() : random.blank(rows, b.columns());
      kernel.multiply[vectors - 1]({rows, a.data(), b.data(), b.stride(), c.data(), adds});
      EXPECT_TRUE(c.matches([&](Index i, Index j) {
        double sum = adds ? old(i, j) : 0;
        for (Index p = 0; p < kernel.kr; ++p) sum += double{a(i, p)} * b(p, j);
        return sum;
      }));
    }
  });
}

TEST_P(LoopOrders, TakeEveryPartialTile) {
  const ResidentKernel kernel = resident_kernel(kernels());
  const Index widest = std::max(kernel.nr, kernels().gemm[0].tile.nr);
  for (Index width = 1; width <= widest + 1; ++width) {
    Random random(width, width % 2 == 0 ? Edge::end : Edge::begin);
    const Index height = 1 + width % 9;
    check_orders(random, {height, width, 1 + width % (kernel.kr + 1)}, options());
    check_orders(random, {width, height, 1 + width % (kernel.kr + 1)}, options());
  }
  Random random;
  for (Index k = 1; k <= 2 * kernel.kr + 1; ++k) check_orders(random, {k, k + 1, k}, options());
}

TEST_P(LoopOrders, TakeAnyStridesAlphaBetaAndEmptySizes) {
  for_each_case(20, [](Random& random) {
    const auto size = [&] { return random.between(0, 7) == 0 ? 0 : random.between(1, 24); };
    check_orders(random, {size(), size(), size()}, options());
  });
}

TEST_P(LoopOrders, TakeMoreThanTheLargestBlockOnEachAxis) {
  Random random;
  for (const GemmShape shape : {GemmShape{4200, 2, 3}, {2, 4200, 3}, {3, 5, 2 * max_kc + 3}})
    check_orders(random, shape, options());
}

/// With blocks this small, a small product has several on all three axes at once.
TEST_P(LoopOrders, TakeSeveralBlocksOnEveryAxis) {
  const Index nr = std::max(resident_kernel(kernels()).nr, kernels().gemm[0].tile.nr);
  for_each_case(1, [&](Random& random) {
    const GemmShape upright{19, 2 * nr + 3, 21};
    const CacheBlocks limits{8, nr, 8};
    const auto check = [&](GemmShape shape, const auto& nest) {
      const RandomProduct product(random, shape);
      const Matrix c = random.blank(shape.m, shape.n, random.gap());
      const Matrix scratch = random.blank(1, nest.scratch_size());
      nest.run({product.a.view(), product.b.view(), c.block(), shape.k}, scratch.data());
      EXPECT_TRUE(c.matches([&](Index i, Index j) { return product.at(i, j); }));
    };
    const Panels panels(kernels(), upright.k, upright.n);
    for (const bool first : {false, true}) {
      check(upright, CResidentNest(panels, upright.m, first, limits));
      check(upright, BResidentNest(kernels(), upright, first, false, limits));
      const GemmShape turned{upright.n, upright.m, upright.k};
      check(turned, BResidentNest(kernels(), turned, first, true, limits));
    }
  });
}

TEST_P(LoopOrders, GiveTheSameBitsOnAnyThreads) {
  Random random;
  for (const GemmShape shape : {GemmShape{72, 5, 600}, {2, 24 * kernels().lanes, 1100}}) {
    ASSERT_GT(Workers(3).worth_using(Panels(kernels(), shape.k, shape.n).cycles(shape.m)), 1);
    const RandomProduct product(random, shape, false);
    const Matrix old = random.reals(shape.m, shape.n, random.gap());
    for (const LoopOrder order : loop_orders) {
      const auto result_on = [&](int threads) {
        Matrix c = old.clone();
        EXPECT_TRUE(gemm(order, shape, product.a.view(), product.b.view(), {c.data(), c.stride(), 0.7F, 0.3F},
                         options(ConvAlgorithm::automatic, threads)));
        return c;
      };
      const Matrix alone = result_on(1);
      EXPECT_TRUE(alone.matches([&](Index i, Index j) { return 0.7 * product.at(i, j) + 0.3 * old(i, j); },
                                {.absolute = 1e-4}));
      EXPECT_TRUE(result_on(3).has_bits_of(alone)) << loop_order_name(order);
    }
  }
}

/// Equal terms are the worst case. Added in sequence, these would miss the bound tenfold.
TEST_P(LoopOrders, KeepLongSumsAccurate) {
  const float term = 0.1F;
  const float one = 1;
  for (const Index k : {32 * max_kc, 100 * max_kc}) {
    for (const LoopOrder order : loop_orders) {
      float c = 5;
      ASSERT_TRUE(gemm(order, {1, 1, k}, {&term, 0, 0}, {&one, 0, 0}, {&c, 1, 1, 2}, options()));
      const double expected = 10 + double{term} * static_cast<double>(k);
      EXPECT_NEAR(c, expected, 2e-5 * expected) << loop_order_name(order) << ", k = " << k;
    }
  }
}

TEST(LoopOrderApi, DeepProductsTakeAnyStridesAndThreads) {
  Random random;
  const Index k = 32 * max_kc + 5;
  ASSERT_TRUE(is_deep(k));
  check_orders(random, {3, 2, k}, {.threads = 2});
}

TEST(LoopOrderApi, PaddingTurnsNoInfinityIntoNan) {
  const float a[] = {infinity, 1, 2, 3};
  const float b[] = {1, 2, 3, infinity};
  for (const LoopOrder order : loop_orders) {
    std::array<float, 4> c{};
    ASSERT_TRUE(gemm(order, {2, 2, 2}, {a, 2}, {b, 2}, {c.data(), 2}));
    EXPECT_EQ(c, (std::array{infinity, infinity, 11.0F, infinity})) << loop_order_name(order);
  }
}

TEST(LoopOrderApi, NamesGoBothWays) {
  std::string names;
  for (const LoopOrder order : loop_orders) {
    names += concat(loop_order_name(order), " ");
    EXPECT_EQ(*parse_loop_order(loop_order_name(order)), order);
  }
  EXPECT_EQ(names, "B3A2C0 A3B2C0 B3C2A0 C3B2A0 A3C2B0 C3A2B0 ");
  EXPECT_EQ(*parse_loop_order("c3b2a0"), LoopOrder::c3b2a0);
  for (const char* const name : {"", "B3A2", "B3A2C0 ", "A3A2A0"})
    EXPECT_TRUE(mentions(parse_loop_order(name).error(), "is not a loop order"));
}

TEST(LoopOrderApi, RefusesWhatGemmRefuses) {
  float data[4] = {};
  const auto check = [](GemmShape shape, MatrixView a, MatrixView b, GemmOutput c, const Options& options) {
    const Result<> usual = gemm(shape, a, b, c, options);
    const Result<> ordered = gemm(LoopOrder::c3b2a0, shape, a, b, c, options);
    ASSERT_FALSE(usual || ordered);
    EXPECT_EQ(ordered.error(), usual.error());
    EXPECT_EQ(ordered.code(), usual.code());
  };
  check({2, 2, 2}, {}, {data, 2}, {data, 2}, {});
  check({2, 2, 2}, {data, 2}, {}, {data, 2}, {});
  check({2, 2, 2}, {data, 2}, {data, 2}, {}, {});
  check({2, 2, 2}, {data, 2}, {data, 2}, {data, 1}, {});
  check({2, -2, 2}, {data, 2}, {data, 2}, {data, 2}, {});
  check({max_size, max_size, 2}, {data, 2}, {data, 2}, {data, max_size}, {});
  check({0, 0, 0}, {}, {}, {}, {.isa = "abacus"});
  check({0, 0, 0}, {}, {}, {}, {.threads = -1});
}

TEST(LoopOrderApi, RefusesBlisAndUnknownOrders) {
  EXPECT_TRUE(
      mentions(gemm(LoopOrder::a3c2b0, {}, {}, {}, {}, {.gemm = GemmProvider::blis}).error(), "BLIS"));
  const auto unknown = std::bit_cast<LoopOrder>(std::uint8_t{6});
  EXPECT_TRUE(mentions(gemm(unknown, {}, {}, {}, {}).error(), "no loop order 6"));
  EXPECT_EQ(loop_order_name(unknown), "");
}

}  // namespace
}  // namespace tilefold::test
