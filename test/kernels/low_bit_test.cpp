// Products with 4-bit and 8-bit weights, against their definition in double precision.
#include <cmath>

#include "gemm/low_bit_gemm.hpp"
#include "kernels/epilogue.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(LowBit);

/// Random integers, as plain numbers and packed against a guard page, by rows or by columns.
class PackedLevels {
 public:
  PackedLevels(Random& random, const LowBitWeights& form, Index rows, Index columns)
      : numbers_(rows, columns) {
    const Index bytes = ceil_div(rows * columns * form.bits, 8);
    memory_ = guarded_memory(static_cast<std::size_t>(bytes), random.edge());
    auto* data = static_cast<std::uint8_t*>(memory_.get());
    std::fill_n(data, bytes, 0);
    view_ = random.chance() ? SmallIntegers{data, columns, 1} : SmallIntegers{data, 1, rows};
    const Index count = Index{1} << form.bits;
    numbers_.fill([&](Index row, Index column) {
      const Index number = random.between(0, count - 1) - (form.is_signed ? count / 2 : 0);
      const Index bit = (row * view_.row_stride + column * view_.column_stride) * form.bits;
      data[bit / 8] |= static_cast<std::uint8_t>((number + count) % count << bit % 8);
      return static_cast<double>(number);
    });
  }

  [[nodiscard]] SmallIntegers view() const { return view_; }
  double operator()(Index row, Index column) const { return numbers_(row, column); }

 private:
  Matrix numbers_;
  std::shared_ptr<void> memory_;
  SmallIntegers view_;
};

LowBitWeights draw_low_bit_form(Random& random, Index k) {
  return {.bits = random.pick({4, 8}),
          .is_signed = random.chance(),
          .block = random.pick<Index>({8, 16, 24, 32, 128, 256, std::max<Index>(k, 1)}),
          .zero_point = random.pick({0, 3, 8}),
          .factor = random.pick({1.0F, -0.5F})};
}

struct LowBitProduct {
  GemmShape shape;
  LowBitWeights b;
  Index blocks = ceil_div(shape.k, b.block);
  PackedLevels levels;
  PackedLevels zeros;
  Matrix real_zeros;
  Matrix scales;
  Matrix column_scales;
  Matrix a;

  LowBitProduct(Random& random, GemmShape size)
      : shape(size),
        b(draw_low_bit_form(random, size.k)),
        levels(random, b, size.k, size.n),
        zeros(random, b, blocks, size.n),
        real_zeros(random.reals(blocks, size.n, random.gap(), 8)),
        scales(random.reals(blocks, size.n, random.gap(), std::ldexp(1, -b.bits))),
        column_scales(random.reals(1, size.n)),
        a(random.reals(size.m, size.k)) {
    b.levels = levels.view();
    b.scales = scales.view();
    const Index kind = random.between(0, 2);
    if (kind == 0) b.zero_points = zeros.view();
    if (kind == 1) b.real_zero_points = real_zeros.view();
  }

  [[nodiscard]] double at(Index i, Index j) const {
    double sum = 0;
    for (Index p = 0; p < shape.k; ++p) {
      double zero = b.zero_point;
      if (b.zero_points.data != nullptr) zero = zeros(p / b.block, j);
      if (b.real_zero_points.data != nullptr) zero = real_zeros(p / b.block, j);
      sum += a(i, p) * (levels(p, j) - zero) * scales(p / b.block, j);
    }
    return sum * b.factor * column_scales(0, j);
  }

  void run(const KernelTable& kernels, const Matrix& c, const Epilogue& epilogue, int threads = 1) const {
    const LowBitGemm product(kernels, shape, b, {.scale = {column_scales.data(), column_scales.size()}});
    product.run(a.data(), c.data(), epilogue, Workers(threads, product.workspace_bytes()));
  }
};

void check_low_bit(Random& random, const KernelTable& kernels, GemmShape shape) {
  const LowBitProduct product(random, shape);
  SCOPED_TRACE(
      concat(Shape{shape.m, shape.n, shape.k}, ", ", product.b.bits, " bits in blocks of ", product.b.block));
  const TestEpilogue epilogue(random, shape.m, shape.n, true);
  const Matrix c = random.blank(shape.m, shape.n);
  product.run(kernels, c, epilogue.get());
  EXPECT_TRUE(c.matches([&](Index i, Index j) { return epilogue.apply(product.at(i, j), i, j); },
                        {2e-6 * std::sqrt(static_cast<double>(shape.k + 1)), 2e-6}));
}

TEST_P(LowBit, FewRowsAreMultipliedInRegisters) {
  for_each_case(30, [](Random& random) {
    check_low_bit(random, kernels(), {random.between(1, 9), random.between(1, 140), random.between(1, 150)});
  });
}

TEST_P(LowBit, ManyRowsAreMultipliedByBlocks) {
  for_each_case(12, [](Random& random) {
    check_low_bit(random, kernels(), {random.between(17, 24), random.between(1, 80), random.between(1, 70)});
  });
}

TEST_P(LowBit, LongAndEmptyAxesWork) {
  for_each_case(2, [](Random& random) {
    for (const GemmShape shape : {GemmShape{17, 5, max_kc + 77},
                                  {2, 5, max_kc + 77},
                                  {17, 4200, 3},
                                  {1, 19, 0},
                                  {40, 3, 0},
                                  {0, 5, 3},
                                  {5, 0, 3}}) {
      check_low_bit(random, kernels(), shape);
    }
  });
}

TEST_P(LowBit, LevelsMayStandForACodebook) {
  for_each_case(16, [](Random& random) {
    const GemmShape shape{random.between(1, 24), random.between(1, 80), 8 * random.between(1, 20)};
    const Index block = random.pick<Index>({16, 64, 256});
    const Matrix codebook = random.reals(1, 16);
    const Matrix scales = random.reals(1, ceil_div(shape.k * shape.n, block));
    const Matrix a = random.reals(shape.m, shape.k);
    const PackedLevels bytes(random, {.bits = 8}, 1, shape.k * shape.n / 2);
    const LowBitGemm product(kernels(), shape,
                             {.block = block,
                              .levels = {bytes.view().data, 1, shape.k},
                              .scales = scales.view(),
                              .codebook = codebook.data()});
    const TestEpilogue epilogue(random, shape.m, shape.n, true);
    const Matrix c = random.blank(shape.m, shape.n);
    product.run(a.data(), c.data(), epilogue.get(), Workers(1, product.workspace_bytes()));
    const auto expected = [&](Index i, Index j) {
      double sum = 0;
      for (Index p = 0; p < shape.k; ++p) {
        const Index at = j * shape.k + p;
        const auto byte = static_cast<Index>(bytes(0, at / 2));
        sum += a(i, p) * codebook(0, at % 2 == 0 ? byte / 16 : byte % 16) * scales(0, at / block);
      }
      return epilogue.apply(sum, i, j);
    };
    EXPECT_TRUE(c.matches(expected, {2e-6 * std::sqrt(static_cast<double>(shape.k)), 2e-6}));
  });
}

TEST_P(LowBit, ThreadsChangeNoBit) {
  Random random;
  for (const GemmShape shape : {GemmShape{3, 700, 500}, {16, 16, 4000}, {60, 130, 200}}) {
    const LowBitProduct product(random, shape);
    const TestEpilogue epilogue(random, shape.m, shape.n);
    const Matrix alone = random.blank(shape.m, shape.n);
    const Matrix shared = random.blank(shape.m, shape.n);
    product.run(kernels(), alone, epilogue.get());
    product.run(kernels(), shared, epilogue.get(), 3);
    EXPECT_TRUE(shared.has_bits_of(alone));
  }
}

TEST_P(LowBit, WeightsStaySmall) {
  const std::vector<std::uint8_t> levels(256 * 256);
  const float scale = 1;
  LowBitWeights b{
      .is_signed = true, .block = 32, .levels = {levels.data(), 1, 256}, .scales = {&scale, 0, 0}};
  const Index n = round_up(256, low_bit_vectors * kernels().lanes);
  EXPECT_EQ(LowBitGemm(kernels(), {1, 256, 256}, b).packed_bytes(), n * 8 * (16 + 4));
  b.bits = 8;
  EXPECT_EQ(LowBitGemm(kernels(), {100, 256, 256}, b).packed_bytes(), n * 8 * (32 + 4));
}

}  // namespace
}  // namespace tilefold::test
