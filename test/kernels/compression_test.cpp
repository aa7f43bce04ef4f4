// Compressed weights, against plain quantizers and a product in double precision.
#include "gemm/compression.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/float16.hpp"
#include "kernels/epilogue.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(Compression);

constexpr WeightFormat small_formats[] = {WeightFormat::float16, WeightFormat::int8, WeightFormat::fp6,
                                          WeightFormat::int4};

/// A k by n matrix of weights, which lies by rows or by columns.
struct Uncompressed {
  Index k;
  Index n;
  bool by_rows;
  Matrix stored;

  /// Most weights are small, as a trained layer's are.
  Uncompressed(Random& random, Index rows, Index columns, double size = 1)
      : k(rows),
        n(columns),
        by_rows(random.chance()),
        stored(random.reals(by_rows ? k : n, by_rows ? n : k, random.gap())) {
    stored.fill([&](Index i, Index j) { return std::pow(stored(i, j), 3) * size; });
  }

  float& operator()(Index p, Index j) const { return by_rows ? stored(p, j) : stored(j, p); }

  [[nodiscard]] double peak(Range rows, Index j) const {
    double found = 0;
    for (Index p = rows.begin; p < std::min(rows.end, k); ++p) {
      if (std::abs((*this)(p, j)) > std::abs(found)) found = (*this)(p, j);
    }
    return found;
  }

  [[nodiscard]] LowBitProduct product(const KernelTable& kernels, Index m, WeightFormat format,
                                      float factor = 1, std::span<const float> scale = {}) const {
    return make_compressed_product(kernels, {m, n, k}, {stored.data(), scale}, by_rows ? stored.stride() : 1,
                                   by_rows ? 1 : stored.stride(), factor, format, false);
  }

  /// What a product holds, read by multiplying the identity with it.
  [[nodiscard]] Matrix held(const KernelTable& kernels, WeightFormat format) const {
    const Matrix identity(k, k);
    identity.fill([](Index i, Index p) { return i == p ? 1 : 0; });
    Matrix weights(k, n);
    const LowBitProduct multiply = product(kernels, k, format);
    multiply.run(identity.data(), weights.data(), {}, Workers(1, multiply.workspace_bytes));
    return weights;
  }
};

double to_eleven_bits(double number) {
  int exponent = 0;
  const double fraction = std::frexp(number, &exponent);
  return std::ldexp(std::round(fraction * 2048) / 2048, exponent);
}

/// The distance from a magnitude to the nearest of E3M2's.
double e3m2_error(double magnitude) {
  double least = magnitude;
  for (int code = 0; code < 32; ++code) {
    const double level = code < 4 ? code / 16.0 : std::ldexp(1 + code % 4 / 4.0, code / 4 - 3);
    least = std::min(least, std::abs(level - magnitude));
  }
  return least;
}

TEST_P(Compression, IntegersAreTheNearestLevelsOfTheirBlock) {
  for_each_case(3, [](Random& random) {
    const Uncompressed b(random, random.between(17, 100), random.between(1, 70),
                         random.pick({1.0, 1e-20, 1e20}));
    for (const double lowest : {-8, -127}) {
      const Matrix held = b.held(kernels(), lowest == -8 ? WeightFormat::int4 : WeightFormat::int8);
      for (Index i = 0; i < b.k * b.n; ++i) {
        const Index p = i / b.n, j = i % b.n;
        const double scale =
            to_eleven_bits(static_cast<float>(b.peak({p / 32 * 32, p / 32 * 32 + 32}, j) / lowest));
        const double level = held(p, j) / scale;
        // A short last block may be so much smaller than the others that its scale is a subnormal float16.
        if (std::abs(scale * lowest) < 0x1p-28 * std::abs(b.peak({0, b.k}, j))) continue;
        ASSERT_NEAR(level, std::round(level), 1e-4);
        ASSERT_NEAR(level, std::min(b(p, j) / scale, lowest == -8 ? 7.0 : 127.0), 0.5001) << p << ", " << j;
      }
    }
  });
}

TEST_P(Compression, Float16KeepsElevenBitsAtAnySize) {
  for_each_case(3, [](Random& random) {
    const double size = random.pick({1.0, 1e-20, 1e30});
    const Uncompressed b(random, random.between(17, 300), random.between(1, 40), size);
    EXPECT_TRUE(b.held(kernels(), WeightFormat::float16).matches(b, {size * 0x1p-38, 0x1p-11}));
  });
}

TEST_P(Compression, Fp6HasTheLeastErrorOfItsSixteenScales) {
  for_each_case(3, [](Random& random) {
    const Uncompressed b(random, 4 * random.between(5, 64), random.between(1, 12),
                         random.pick({1.0, 1e-20, 1e20}));
    const Matrix held = b.held(kernels(), WeightFormat::fp6);
    for (Index i = 0; i < b.k / 4 * b.n; ++i) {
      const Index first = i / b.n * 4, j = i % b.n;
      const double unit = std::abs(b.peak({0, b.k}, j)) / 28;
      double actual = 0, least = INFINITY, off_grid = INFINITY;
      for (Index p = first; p < first + 4; ++p) actual += std::pow((held(p, j) - b(p, j)) / unit, 2);
      for (int fraction = 0; fraction < 16; ++fraction) {
        const double factor = 1 + fraction / 16.0;
        double squares = 0, distance = 0;
        for (Index p = first; p < first + 4; ++p) {
          squares += std::pow(e3m2_error(std::abs(b(p, j)) / unit / factor) * factor, 2);
          distance += e3m2_error(std::abs(held(p, j)) / unit / factor);
        }
        least = std::min(least, squares);
        off_grid = std::min(off_grid, distance);
      }
      ASSERT_NEAR(std::sqrt(actual), std::sqrt(least), 1e-4) << first << ", " << j;
      ASSERT_LT(off_grid, 1e-4) << first << ", " << j;
    }
  });
}

TEST_P(Compression, AnyNumberOfRowsMeetsTheSameWeights) {
  for_each_case(4, [](Random& random) {
    const Uncompressed b(random, random.between(17, random.pick({40, 300})), random.between(1, 140));
    const Matrix scale = random.reals(1, b.n);
    for (const WeightFormat format : small_formats) {
      const Matrix held = b.held(kernels(), format);
      for (const Index m : {Index{1}, random.between(2, 16), random.between(17, 22)}) {
        SCOPED_TRACE(concat(Shape{m, b.n, b.k}, " in format ", static_cast<int>(format)));
        const Matrix a = random.reals(m, b.k);
        const Matrix c = random.blank(m, b.n);
        const TestEpilogue epilogue(random, m, b.n, true);
        const LowBitProduct product = b.product(kernels(), m, format, -0.75F, {scale.data(), scale.size()});
        product.run(a.data(), c.data(), epilogue.get(), Workers(1, product.workspace_bytes));
        const auto expected = [&](Index i, Index j) {
          double sum = 0;
          for (Index p = 0; p < b.k; ++p) sum += double{a(i, p)} * held(p, j);
          return epilogue.apply(sum * -0.75 * scale(0, j), i, j);
        };
        EXPECT_TRUE(c.matches(expected, {2e-6 * std::sqrt(static_cast<double>(b.k)), 2e-6}));
      }
    }
  });
}

TEST_P(Compression, ThreadsChangeNoBitOfADeepProduct) {
  Random random;
  for (const GemmShape shape : {GemmShape{3, 300, 1100}, {16, 33, 2100}, {30, 70, 1100}}) {
    const Uncompressed b(random, shape.k, shape.n);
    const Matrix a = random.reals(shape.m, shape.k);
    const auto exact = [&](Index i, Index j) {
      double sum = 0;
      for (Index p = 0; p < b.k; ++p) sum += double{a(i, p)} * b(p, j);
      return sum;
    };
    for (const auto& [format, error] :
         {std::pair{WeightFormat::float16, 0.02}, {WeightFormat::fp6, 1.0}, {WeightFormat::int8, 0.4}}) {
      const LowBitProduct product = b.product(kernels(), shape.m, format);
      const Matrix alone = random.blank(shape.m, shape.n);
      const Matrix shared = random.blank(shape.m, shape.n);
      product.run(a.data(), alone.data(), {}, Workers(1, product.workspace_bytes));
      product.run(a.data(), shared.data(), {}, Workers(3, product.workspace_bytes));
      EXPECT_TRUE(shared.has_bits_of(alone));
      EXPECT_TRUE(alone.matches(exact, {error}));
    }
  }
}

TEST_P(Compression, EverySixteenBitWeightIsHeldExactly) {
  constexpr Index n = 1 << 16;
  std::vector<std::uint16_t> codes(2 * n);
  for (Index j = 0; j < n; ++j) codes[static_cast<std::size_t>(n + j)] = static_cast<std::uint16_t>(j);
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    // Runs flush bfloat16's denormals, as they do float32's.
    if (type == DataType::bfloat16)
      std::ranges::replace_if(codes, [](unsigned code) { return (code & 0x7f80U) == 0; }, 0);
    const auto number = [&](Index /*row*/, Index j) {
      const std::uint16_t code = codes[static_cast<std::size_t>(n + j)];
      return type == DataType::float16 ? std::bit_cast<Float16<10>>(code).value()
                                       : std::bit_cast<Float16<7>>(code).value();
    };
    for (const Index m : {1, 17}) {
      const Matrix a(m, 2), c(m, n);
      a.fill([](Index, Index) { return 1; });
      const LowBitProduct product = make_compressed_product(
          kernels(), {m, n, 2}, {.data = codes.data(), .type = type}, n, 1, 1, WeightFormat::stored, false);
      product.run(a.data(), c.data(), {}, Workers(1, product.workspace_bytes));
      EXPECT_TRUE(c.matches(number));
    }
  }
}

TEST_P(Compression, ZerosStayAndWeightsMustBeFinite) {
  Random random;
  const Uncompressed b(random, 40, 9, 0);
  for (const WeightFormat format : small_formats) {
    b(35, 8) = 0;
    EXPECT_TRUE(b.held(kernels(), format).matches(b));
    b(35, 8) = -3e38F;
    EXPECT_TRUE(b.held(kernels(), format).matches(b, {0, 0x1p-11}));
    for (const float bad : {-infinity, not_a_number}) {
      b(35, 8) = bad;
      EXPECT_TRUE(mentions(error_of([&] { static_cast<void>(b.product(kernels(), 1, format)); }),
                           "cannot be compressed"));
    }
  }
}

TEST_P(Compression, EachFormatTakesItsBits) {
  Random random;
  const Uncompressed b(random, 512, low_bit_vectors * kernels().lanes);
  for (const auto& [format, bits] : {std::pair{WeightFormat::float16, 16.125},
                                     {WeightFormat::int8, 8.5625},
                                     {WeightFormat::fp6, 7.125},
                                     {WeightFormat::int4, 4.5625}})
    EXPECT_EQ(8.0 * static_cast<double>(b.product(kernels(), 1, format).packed_bytes),
              bits * static_cast<double>(b.k * b.n));
}

}  // namespace
}  // namespace tilefold::test
