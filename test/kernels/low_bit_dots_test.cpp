// Products of int8 activations with low-bit weights, against their definition in plain loops.
#include "gemm/low_bit_dots.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/epilogue.hpp"

namespace tilefold::test {
namespace {

class BlockDots : public IsaTest {
 protected:
  void SetUp() override {
    if (kernels().block_dots == nullptr) GTEST_SKIP() << "this ISA has no such kernels";
  }
};
INSTANTIATE_TEST_SUITE_P(, BlockDots, testing::ValuesIn(isa_names()), isa_suffix);

/// Column by column, against a guard page.
SmallIntegers store_integers(const Matrix& numbers, int bits, std::vector<std::shared_ptr<void>>& owners) {
  const Index bytes = ceil_div(numbers.rows() * numbers.columns() * bits, 8);
  auto* data = static_cast<std::uint8_t*>(
      owners.emplace_back(guarded_memory(static_cast<std::size_t>(bytes), numbers.edge())).get());
  std::fill_n(data, bytes, 0);
  for (Index i = 0; i < numbers.rows() * numbers.columns(); ++i) {
    const auto number = static_cast<int>(numbers(i % numbers.rows(), i / numbers.rows()));
    data[i * bits / 8] |= static_cast<std::uint8_t>((number & ((1 << bits) - 1)) << i * bits % 8);
  }
  return {data, 1, numbers.rows()};
}

LowBitWeights draw_dots_form(Random& random, Index k) {
  return {.bits = random.pick({2, 4, 4, 8, 8}),
          .is_signed = random.chance(),
          .block = random.pick<Index>({8, 16, 24, 32, 32, 64, 96, 128, 256, std::max<Index>(k, 1)}),
          .factor = random.pick({1.0F, -0.3F})};
}

/// Random operands, which a test may change before it runs them.
struct DotsCase {
  GemmShape shape;
  LowBitWeights form;
  bool has_zero_points;
  Matrix a;
  Matrix levels;
  Matrix zeros;
  Matrix scales;
  Matrix column_scales;

  DotsCase(Random& random, GemmShape size) : DotsCase(random, size, draw_dots_form(random, size.k)) {}

  DotsCase(Random& random, GemmShape size, const LowBitWeights& b)
      : shape(size),
        form(b),
        has_zero_points(random.chance()),
        a(random.reals(size.m, size.k)),
        levels(random.blank(size.k, size.n)),
        zeros(random.blank(ceil_div(size.k, b.block), size.n)),
        scales(random.blank(zeros.rows(), size.n, random.gap())),
        column_scales(random.reals(1, size.n)) {
    const auto draw = [&](Index, Index) { return static_cast<double>(random.between(lowest(), highest())); };
    levels.fill(draw);
    zeros.fill(draw);
    form.zero_point = static_cast<int>(draw(0, 0));
    // Float16 holds these exactly.
    scales.fill([&](Index, Index) { return std::ldexp(random.between(-1024, 1024), -10 - form.bits); });
  }

  [[nodiscard]] int lowest() const { return form.is_signed ? -(1 << (form.bits - 1)) : 0; }
  [[nodiscard]] int highest() const { return lowest() + (1 << form.bits) - 1; }

  [[nodiscard]] double at(Index i, Index j) const {
    const Index group = form.block >= shape.k ? 32 : std::gcd(form.block, Index{32});
    double sum = 0;
    for (Index first = 0; first < shape.k; first += group) {
      const Index end = std::min(first + group, shape.k);
      float peak = 0;
      for (Index p = first; p < end; ++p) peak = std::max(peak, std::abs(a(i, p)));
      for (Index p = first; p < end && peak > 0; ++p) {
        const double rounded = std::nearbyint(a(i, p) * (127 / peak));
        const float zero = has_zero_points ? zeros(p / form.block, j) : static_cast<float>(form.zero_point);
        sum += rounded * peak / 127 * (levels(p, j) - zero) * scales(p / form.block, j);
      }
    }
    return sum * form.factor * column_scales(0, j);
  }

  /// Of the rows from `first` on.
  [[nodiscard]] Matrix run(const KernelTable& kernels, const Epilogue& epilogue = {}, int threads = 1,
                           Index first = 0) const {
    std::vector<std::shared_ptr<void>> owners;
    LowBitWeights b = form;
    b.levels = store_integers(levels, b.bits, owners);
    if (has_zero_points) b.zero_points = store_integers(zeros, b.bits, owners);
    b.scales = scales.view();
    const Matrix c(shape.m - first, shape.n, 0, a.edge());
    const LowBitDots product(kernels, {c.rows(), shape.n, shape.k}, b,
                             {.scale = {column_scales.data(), column_scales.size()}});
    product.run(a.data() + first * shape.k, c.data(), epilogue, Workers(threads, product.workspace_bytes()));
    return c;
  }

  void check(const KernelTable& kernels, Tolerance tolerance) const {
    EXPECT_TRUE(run(kernels).matches([&](Index i, Index j) { return at(i, j); }, tolerance));
  }
};

void check_dots(Random& random, const KernelTable& kernels, GemmShape shape) {
  const DotsCase product(random, shape);
  SCOPED_TRACE(concat(Shape{shape.m, shape.n, shape.k}, ", ", product.form.bits, " bits in blocks of ",
                      product.form.block));
  const TestEpilogue epilogue(random, shape.m, shape.n, true);
  EXPECT_TRUE(product.run(kernels, epilogue.get())
                  .matches([&](Index i, Index j) { return epilogue.apply(product.at(i, j), i, j); },
                           {2e-6 * std::sqrt(static_cast<double>(shape.k + 1)), 2e-6}));
}

TEST_P(BlockDots, AgreeWithTheDefinition) {
  for_each_case(40, [](Random& random) {
    check_dots(random, kernels(), {random.between(1, 15), random.between(1, 70), random.between(1, 300)});
  });
}

TEST_P(BlockDots, LongAndEmptyAxesWork) {
  for_each_case(1, [](Random& random) {
    for (const GemmShape shape :
         {GemmShape{4200, 2, 9}, {130, 1, 5000}, {2, 1100, 3}, {1, 19, 0}, {40, 3, 0}, {0, 5, 3}, {5, 0, 3}})
      check_dots(random, kernels(), shape);
  });
}

TEST_P(BlockDots, ExtremeLevelsDoNotSaturate) {
  Random random;
  for (const int bits : {4, 8}) {
    for (const bool is_highest : {false, true}) {
      for (const bool has_zero_points : {false, true}) {
        DotsCase product(random, {9, 5, 256}, {.bits = bits, .block = 256});
        product.has_zero_points = has_zero_points;
        product.form.zero_point = is_highest ? product.lowest() : product.highest();
        product.zeros.fill([&](Index, Index) { return product.form.zero_point; });
        product.levels.fill([&](Index, Index) { return is_highest ? product.highest() : product.lowest(); });
        product.a.fill([](Index row, Index) { return row % 2 == 0 ? 1 : -1; });
        product.check(kernels(), {0, 1e-6});
      }
    }
  }
}

TEST_P(BlockDots, ScalesMayLieOutsideTheRangeOfFloat16) {
  Random random;
  const std::vector<double> largest{65504, 65535, 0x1p-24, 1e25, -1e-25, 0, 0.1};
  DotsCase product(random, {2, std::ssize(largest), 32}, {.block = 32});
  product.scales.fill([&](Index, Index j) { return largest[static_cast<std::size_t>(j)]; });
  product.check(kernels(), {0, 0x1p-11});
}

TEST_P(BlockDots, TheLeastFloat16StaysExactBesideTheGreatest) {
  Random random;
  DotsCase product(random, {3, 9, 64}, {.block = 32});
  product.scales.fill([](Index block, Index) { return block == 0 ? 65504 : 3 * 0x1p-24; });
  product.a.fill([&](Index i, Index p) { return p < 32 ? 0 : product.a(i, p); });
  product.check(kernels(), {0, 1e-6});
}

TEST_P(BlockDots, ANumberThatIsNotFiniteSpoilsOnlyItsOwnRow) {
  for_each_case(10, [](Random& random) {
    const DotsCase product(random, {8, 11, random.between(1, 100)});
    const Index row = random.between(0, 7);
    product.a(row, random.between(0, product.shape.k - 1)) = random.pick({infinity, -infinity, not_a_number});
    EXPECT_TRUE(product.run(kernels()).matches(
        [&](Index i, Index j) { return i == row ? not_a_number : product.at(i, j); }, {1e-4}));
  });
}

TEST_P(BlockDots, NeitherThreadsNorOtherRowsChangeABit) {
  Random random;
  for (const GemmShape shape : {GemmShape{1, 576, 576}, {9, 300, 200}, {61, 40, 500}}) {
    const DotsCase product(random, shape);
    const TestEpilogue epilogue(random, shape.m, shape.n);
    EXPECT_TRUE(
        product.run(kernels(), epilogue.get(), 3).has_bits_of(product.run(kernels(), epilogue.get())));
  }
  for_each_case(4, [](Random& drawn) {
    const DotsCase product(drawn, {12, 20, 100});
    const Matrix all = product.run(kernels());
    for (Index first = 1; first < 12; ++first)
      EXPECT_TRUE(
          product.run(kernels(), {}, 1, first).matches([&](Index i, Index j) { return all(first + i, j); }));
  });
}

TEST_P(BlockDots, OneSmallFormServesAnyNumberOfRows) {
  const std::vector<std::uint8_t> levels(256 * 384);
  const float scale = 1;
  const LowBitWeights b{.block = 32, .levels = {levels.data(), 1, 256}, .scales = {&scale, 0, 0}};
  WeightCache cache;
  int checks = 0;
  for (const Index m : {1, 100}) {
    const LowBitDots product(kernels(), {m, 384, 256}, b, {.cache = &cache, .id = 1}, "", [&] { ++checks; });
    EXPECT_EQ(product.packed_bytes(), 384 * (8 * (16 + 2) + sizeof(float)));
  }
  EXPECT_EQ(checks, 1);
}

}  // namespace
}  // namespace tilefold::test
