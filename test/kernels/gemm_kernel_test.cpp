// The register-tile kernels and GEMV, against the contract of `GemmBlock`.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "kernels/epilogue.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(GemmKernels);

Matrix pack_panels(Random& random, const Matrix& b, Index nr, Index lanes) {
  Matrix packed = random.blank(1, b.rows() * round_up(b.columns(), lanes));
  float* next = packed.data();
  for_each_block({0, b.columns()}, nr, [&](Range panel) {
    for (Index p = 0; p < b.rows(); ++p) {
      for (Index j = panel.begin; j < panel.begin + round_up(panel.size(), lanes); ++j) {
        *next++ = j < panel.end ? b(p, j) : 0;
      }
    }
  });
  return packed;
}

/// A random A in one of the row modes.
class Rows {
 public:
  Rows(Random& random, GemmBlock& block) : block_(block), values_(0, 0) {
    if (block.mode == RowMode::taps) {
      draw_taps(random);
    } else {
      const bool gathered = block.mode == RowMode::gathered;
      values_ = random.exact(block.m, gathered ? 23 : block.k, random.gap());
      block.a_stride = values_.stride();
      if (gathered) draw_offsets(random, block.k, [&] { return random.between(0, values_.columns() - 1); });
    }
    block.a = values_.data();
  }

  double operator()(Index i, Index p) const {
    if (block_.mode == RowMode::strided) return values_(i, p);
    if (block_.mode == RowMode::gathered) return values_(i, block_.offsets[p]);
    const Index offset = block_.offsets[i * block_.a_stride + p / block_.segment];
    return offset == padding_tap ? 0 : block_.a[offset + p % block_.segment];
  }

 private:
  void draw_taps(Random& random) {
    Index taps = random.pick({1, 2, 3, 9});
    while (block_.k % taps != 0) --taps;
    block_.segment = std::max<Index>(1, block_.k / taps);
    block_.a_stride = taps + random.gap();
    values_ = random.exact(4, block_.segment, random.gap());
    draw_offsets(random, (block_.m - 1) * block_.a_stride + taps, [&] {
      const Index pixel = random.between(-1, values_.rows() - 1);
      return pixel < 0 ? padding_tap : pixel * values_.stride();
    });
  }

  void draw_offsets(Random& random, Index count, FunctionRef<Index()> draw) {
    offsets_ = guarded_memory(static_cast<std::size_t>(count) * sizeof(std::int32_t), random.edge());
    auto* offsets = static_cast<std::int32_t*>(offsets_.get());
    std::generate_n(offsets, count, [&] { return static_cast<std::int32_t>(draw()); });
    block_.offsets = offsets;
  }

  GemmBlock& block_;
  Matrix values_;
  std::shared_ptr<void> offsets_;
};

void check_block(Random& random, GemmBlock block, Index nr, Index lanes,
                 FunctionRef<void(const GemmBlock&)> multiply) {
  SCOPED_TRACE(concat("m, n, k = ", Shape{block.m, block.n, block.k}, ", nr = ", nr));
  const Rows a(random, block);
  const Matrix b = random.exact(block.k, block.n);
  const Matrix panels = pack_panels(random, b, nr, lanes);
  const Matrix c = random.blank(block.m, block.n, random.gap());
  TestEpilogue epilogue(random, block.m, block.n);
  if (random.between(0, 3) == 0) epilogue.accumulate_into(c);
  block.b = panels.data();
  block.c = c.data();
  block.c_stride = c.stride();
  block.epilogue = epilogue.get();
  block.b_stationary = random.chance();
  block.next_b = random.chance() ? panels.data() + panels.size() : nullptr;
  multiply(block);
  const auto expected = [&](Index i, Index j) {
    double sum = 0;
    for (Index p = 0; p < block.k; ++p) sum += a(i, p) * b(p, j);
    return epilogue.apply(sum, i, j);
  };
  EXPECT_TRUE(c.matches(expected, activation_tolerance));
}

void for_each_tile(const KernelTable& table, FunctionRef<void(const GemmKernel&)> visit) {
  for (const GemmKernel& kernel : table.gemm) {
    if (kernel.multiply != nullptr) visit(kernel);
  }
}

void check_every_edge(const KernelTable& table, RowMode mode) {
  for_each_tile(table, [&](const GemmKernel& kernel) {
    const Tile tile = kernel.tile;
    const auto check = [&](Random& random, GemmShape shape) {
      const GemmBlock block{.m = shape.m, .n = shape.n, .k = shape.k, .mode = mode};
      check_block(random, block, tile.nr, table.lanes, kernel.multiply);
    };
    for_each_case(1, [&](Random& random) {
      for (Index m = 1; m <= tile.mr; ++m) {
        for (Index n = 1; n <= tile.nr && !testing::Test::HasFailure(); ++n)
          check(random, {m, n, random.between(1, 9)});
      }
      for (const Index k : {Index{0}, max_kc - 1, max_kc}) check(random, {tile.mr + 1, tile.nr + 1, k});
    });
    for_each_case(40, [&](Random& random) {
      check(random, {random.between(1, 4 * tile.mr), random.between(1, 3 * tile.nr), random.between(1, 36)});
    });
  });
}

TEST_P(GemmKernels, TilesAreWholeVectors) {
  ASSERT_NE(kernels().gemm[0].multiply, nullptr);
  for_each_tile(kernels(), [](const GemmKernel& kernel) {
    EXPECT_GT(kernel.tile.mr, 0);
    EXPECT_GT(kernel.tile.nr, 0);
    EXPECT_EQ(kernel.tile.nr % kernels().lanes, 0);
  });
}

TEST_P(GemmKernels, ReadStridedRows) { check_every_edge(kernels(), RowMode::strided); }
TEST_P(GemmKernels, ReadRowsOfTaps) { check_every_edge(kernels(), RowMode::taps); }
TEST_P(GemmKernels, ReadGatheredRows) { check_every_edge(kernels(), RowMode::gathered); }

TEST_P(GemmKernels, GemvReadsPanelsOfEveryTile) {
  for_each_tile(kernels(), [](const GemmKernel& kernel) {
    const Index nr = kernel.tile.nr;
    for_each_case(60, [&](Random& random) {
      const GemmBlock row{
          .m = 1, .n = random.between(1, 10 * nr), .k = random.pick({0, 1, 2, 3, 4, 7, 16, 37})};
      check_block(random, row, nr, kernels().lanes,
                  [&](const GemmBlock& block) { kernels().gemv(block, nr); });
    });
  });
}

GemmBlock block_of(const Matrix& a, const Matrix& panels, const Matrix& c) {
  return {.m = c.rows(),
          .n = c.columns(),
          .k = a.columns(),
          .a = a.data(),
          .a_stride = a.stride(),
          .b = panels.data(),
          .c = c.data(),
          .c_stride = c.stride()};
}

TEST_P(GemmKernels, AnOutputDoesNotDependOnItsPlaceInTheBlock) {
  for_each_tile(kernels(), [](const GemmKernel& kernel) {
    for_each_case(20, [&](Random& random) {
      const Index m = random.between(1, 3 * kernel.tile.mr);
      const Index n = random.between(1, 3 * kernel.tile.nr);
      const Matrix row = random.reals(1, 37);
      const Matrix a = random.blank(m, 37);
      const Matrix b = random.blank(37, n);
      a.fill([&](Index, Index p) { return row(0, p); });
      b.fill([&](Index p, Index) { return row(0, 36 - p); });
      const Matrix panels = pack_panels(random, b, kernel.tile.nr, kernels().lanes);
      const Matrix c = random.blank(m, n);
      GemmBlock block = block_of(a, panels, c);
      block.epilogue.activation = {Activation::Kind::silu};
      block.b_stationary = random.chance();
      kernel.multiply(block);
      EXPECT_TRUE(c.matches([&](Index, Index) { return c(0, 0); }));
    });
  });
}

TEST_P(GemmKernels, NanReachesOnlyItsOwnRowEvenThroughRelu) {
  for_each_tile(kernels(), [](const GemmKernel& kernel) {
    Random random;
    const Matrix a = random.blank(kernel.tile.mr + 2, 3);
    const Matrix b = random.blank(3, kernel.tile.nr + 1);
    a.fill([](Index i, Index p) { return i == 1 && p == 2 ? not_a_number : 1; });
    b.fill([](Index, Index) { return -1; });
    const Matrix panels = pack_panels(random, b, kernel.tile.nr, kernels().lanes);
    const Matrix c = random.blank(a.rows(), b.columns());
    GemmBlock block = block_of(a, panels, c);
    block.epilogue.activation = {Activation::Kind::clamp, 0, infinity};
    kernel.multiply(block);
    EXPECT_TRUE(c.matches([](Index i, Index) { return i == 1 ? not_a_number : 0; }));
  });
}

}  // namespace
}  // namespace tilefold::test
