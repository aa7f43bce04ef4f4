// The kernels of the memory-bound operators.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.hpp"
#include "kernels/halves.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(VectorKernels);

/// Covers every remainder after none, one and several vectors.
template <class T>
void for_each_width(const LayerKernels<T>& table, FunctionRef<void(Random&, Index)> body) {
  // Vectors of halves have twice the widths to cover.
  constexpr bool halves = std::is_same_v<T, Half>;
  for_each_case(halves ? 1 : 2, [&](Random& random) {
    for (Index width = 1; width <= (halves ? 5 : 9) * table.lanes + 1 && !testing::Test::HasFailure();
         ++width) {
      SCOPED_TRACE(concat("width ", width));
      body(random, width);
    }
  });
}

constexpr BinaryOp binary_ops[] = {BinaryOp::add, BinaryOp::subtract, BinaryOp::multiply, BinaryOp::divide,
                                   BinaryOp::max, BinaryOp::min,      BinaryOp::prelu};

double reference_binary(BinaryOp op, double a, double b) {
  switch (op) {
    case BinaryOp::add: return a + b;
    case BinaryOp::subtract: return a - b;
    case BinaryOp::multiply: return a * b;
    case BinaryOp::divide: return a / b;
    case BinaryOp::max: return std::isunordered(a, b) ? not_a_number : std::max(a, b);
    case BinaryOp::min: return std::isunordered(a, b) ? not_a_number : std::min(a, b);
    case BinaryOp::prelu: return a < 0 ? a * b : a;
  }
  fail("an operation has no reference");
}

/// An operand of one row or one column is repeated.
template <class T>
void check_binary(const LayerKernels<T>& table, BinaryOp op, const Matrix& a, const Matrix& b,
                  const Matrix& y) {
  SCOPED_TRACE(concat("operation ", static_cast<int>(op)));
  Stage<T> stage;
  const auto view_of = [&](const Matrix& x) {
    return MatrixOf<T>{stage(x), x.rows() < y.rows() ? 0 : x.stride(), x.columns() < y.columns() ? 0 : 1};
  };
  const auto rounded = [](double x) { return std::is_same_v<T, Half> ? rounded_to_half(x) : x; };
  const auto at = [&](const Matrix& x, Index i, Index j) {
    return rounded(x(i % x.rows(), j % x.columns()));
  };
  const Matrix old_a = a.clone();
  const Matrix old_b = b.clone();
  table.binary(op, view_of(a), view_of(b), staged_block(stage, y));
  stage.read_back(y);
  const auto expected = [&](Index i, Index j) {
    return rounded(reference_binary(op, at(old_a, i, j), at(old_b, i, j)));
  };
  EXPECT_TRUE(y.matches(expected, {.relative = 0x1p-24})) << "not correctly rounded";
}

template <class T>
void check_broadcasts(const LayerKernels<T>& table) {
  for_each_width(table, [&](Random& random, Index width) {
    const Index rows = random.between(1, 3);
    const auto operand = [&] {
      const Shape size{random.pick<Index>({rows, rows, 1}), random.pick<Index>({width, width, 1})};
      return random.reals(size[0], size[1], random.gap());
    };
    for (const BinaryOp op : binary_ops) {
      const Matrix a = operand();
      const Matrix b = operand();
      const Matrix& either = random.chance() ? a : b;
      const bool in_place = either.rows() == rows && either.columns() == width && random.chance();
      check_binary(table, op, a, b, in_place ? either : random.blank(rows, width, random.gap()));
    }
  });
}

template <class T>
void check_special_pairs(const LayerKernels<T>& table) {
  const float values[] = {not_a_number, infinity, -infinity, 0, 2, -3};
  const Matrix a(36, table.lanes + 1);
  const Matrix b(36, a.columns());
  a.fill([&](Index i, Index) { return values[i / 6]; });
  b.fill([&](Index i, Index) { return values[i % 6]; });
  for (const BinaryOp op : binary_ops) check_binary(table, op, a, b, Matrix(36, a.columns()));
}

TEST_P(VectorKernels, BinaryBroadcastsAndWorksInPlace) { check_broadcasts(kernels()); }
TEST_P(VectorKernels, BinaryTakesEveryPairOfSpecialValues) { check_special_pairs(kernels()); }
TEST_P(Halves, BinaryBroadcastsAndWorksInPlace) { check_broadcasts(kernels().half); }
TEST_P(Halves, BinaryTakesEveryPairOfSpecialValues) { check_special_pairs(kernels().half); }

template <class T>
void check_pool(const LayerKernels<T>& table, Random& random, PoolOp op, Index channels, Index width) {
  PoolWindowsOf<T> windows{.op = op, .height = random.between(1, 3), .width = width};
  const Index count = random.between(1, 5);
  const Index step = random.between(1, 3);
  const Index dilation = random.between(1, 2);
  const Index image_width = (count - 1) * step + (windows.width - 1) * dilation + 1;
  const Matrix x = random.exact(windows.height * image_width, channels, random.gap());
  // Negative throughout, so that a maximum which starts from zero or from the lowest finite float shows.
  if (op == PoolOp::max) x.fill([&](Index i, Index j) { return random.chance() ? -infinity : x(i, j) - 2; });
  const Matrix y = random.blank(count, channels, random.gap());
  Stage<T> stage;
  windows.input = stage(x);
  windows.step = step * x.stride();
  windows.row_stride = image_width * x.stride();
  windows.pixel_stride = dilation * x.stride();
  windows.scale = 0.25F;
  table.pool(windows, staged_block(stage, y));
  stage.read_back(y);
  EXPECT_TRUE(y.matches([&](Index i, Index channel) {
    double sum = 0;
    double most = -infinity;
    for (Index tap = 0; tap < windows.height * windows.width; ++tap) {
      const double value =
          x(tap / windows.width * image_width + i * step + tap % windows.width * dilation, channel);
      sum += value;
      most = std::max(most, value);
    }
    return op == PoolOp::max ? most : sum * windows.scale;
  }));
}

/// Windows of two and of three columns have loops of their own.
template <class T>
void check_pools(const LayerKernels<T>& table, PoolOp op) {
  for_each_width(table, [&](Random& random, Index channels) {
    check_pool(table, random, op, channels, random.pick({1, 4, 5}));
    check_pool(table, random, op, channels, random.between(2, 3));
  });
}

TEST_P(VectorKernels, PoolTakesMaxima) { check_pools(kernels(), PoolOp::max); }
TEST_P(VectorKernels, PoolScalesSums) { check_pools(kernels(), PoolOp::sum); }
TEST_P(Halves, PoolTakesMaxima) { check_pools(kernels().half, PoolOp::max); }
TEST_P(Halves, PoolScalesSums) { check_pools(kernels().half, PoolOp::sum); }

// The sum, 100,000, is beyond the largest half.
TEST_P(Halves, PoolSumsInFloat32) {
  for (const Index channels : {Index{1}, kernels().half.lanes + 1}) {
    const Matrix x(1, channels);
    const Matrix y(1, channels);
    x.fill([](Index, Index) { return 100; });
    Stage<Half> stage;
    kernels().half.pool({PoolOp::sum, stage(x), 0, 25, 40, 0, 0, 0.001F}, staged_block(stage, y));
    stage.read_back(y);
    EXPECT_TRUE(y.matches([](Index, Index) { return 100; }));
  }
}

void check_softmax(const KernelTable& table, const Matrix& x, const Matrix& y) {
  const Matrix expected = x.clone();
  for (Index i = 0; i < x.rows(); ++i) {
    const double most = *std::max_element(&x(i, 0), &x(i, 0) + x.columns());
    double total = 0;
    for (Index j = 0; j < x.columns(); ++j) total += std::exp(x(i, j) - most);
    for (Index j = 0; j < x.columns(); ++j)
      expected(i, j) = static_cast<float>(std::exp(x(i, j) - most) / total);
  }
  table.softmax(x.data(), x.stride(), y.block());
  EXPECT_TRUE(y.matches([&](Index i, Index j) { return expected(i, j); }, {.relative = 2e-6}));
}

TEST_P(VectorKernels, SoftmaxIgnoresACommonOffset) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix x = random.reals(3, width, random.gap(), 5);
    const float offsets[] = {-1000, 0, 1000};
    x.fill([&](Index i, Index j) { return x(i, j) + offsets[i]; });
    check_softmax(kernels(), x, random.chance() ? x : random.blank(3, width, random.gap()));
  });
}

TEST_P(VectorKernels, SoftmaxGivesMaskedElementsExactlyZero) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix x = random.reals(2, width);
    const Index kept = random.between(0, width - 1);
    x.fill([&](Index i, Index j) { return j == kept || (i == 0 && random.chance()) ? x(i, j) : -infinity; });
    check_softmax(kernels(), x, random.blank(2, width));
  });
}

TEST_P(VectorKernels, SoftmaxSpreadsNanOverItsRowAlone) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix x = random.reals(2, width);
    x(0, random.between(0, width - 1)) = not_a_number;
    check_softmax(kernels(), x, random.blank(2, width));
  });
}

TEST_P(VectorKernels, SoftmaxTakesManyRowsAndLongOnes) {
  for_each_case(6, [](Random& random) {
    const Matrix x = random.reals(random.between(8, 19), random.pick({3, 70, 601}), random.gap(), 5);
    x.fill([&](Index i, Index j) { return x(i, j) + 200 * static_cast<float>(i); });
    check_softmax(kernels(), x, random.chance() ? x : random.blank(x.rows(), x.columns(), random.gap()));
  });
}

TEST_P(VectorKernels, NormalizeFollowsItsDefinition) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Index count = width * random.pick({1, 1, 1, 67});
    const Matrix x = random.reals(1, count);
    // Far from zero, where a variance taken from the mean square would cancel.
    x.fill([&](Index, Index j) { return x(0, j) + 100; });
    const Matrix gain = random.reals(1, count);
    const Matrix bias = random.reals(1, count);
    const RowNormalization how{random.chance(), 0.25, random.chance() ? gain.data() : nullptr,
                               random.chance() ? bias.data() : nullptr};
    double mean = 0;
    double variance = 0;
    for (Index j = 0; how.centres && j < count; ++j) mean += x(0, j) / static_cast<double>(count);
    for (Index j = 0; j < count; ++j) variance += std::pow(x(0, j) - mean, 2) / static_cast<double>(count);
    const double factor = 1 / std::sqrt(variance + 0.25);

    const Matrix y = random.chance() ? x.clone() : random.blank(1, count);
    const RowMoments moments =
        kernels().normalize(how, y.untouched(0, 0) ? x.data() : y.data(), y.data(), count);
    EXPECT_NEAR(moments.mean, mean, 1e-4);
    EXPECT_NEAR(moments.factor / factor, 1, 1e-5);
    const auto expected = [&](Index, Index j) {
      return (x(0, j) - mean) * factor * (how.gain != nullptr ? gain(0, j) : 1) +
             (how.bias != nullptr ? bias(0, j) : 0);
    };
    EXPECT_TRUE(y.matches(expected, {.absolute = 2e-4}));
  });
}

TEST_P(VectorKernels, UnpackedGemvReadsRowsOrColumns) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Index other = random.between(0, 19);
    const Matrix b = random.exact(other, width, random.gap());
    for (const bool transposed : {false, true}) {
      const Index k = transposed ? width : other;
      const Matrix a = random.exact(1, k);
      const Matrix old = random.exact(1, transposed ? other : width);
      const Matrix y = old.clone();
      kernels().gemv_unpacked(-0.5, a.data(), transposed ? MatrixView{b.data(), 1, b.stride()} : b.view(), k,
                              y.columns(), y.data());
      EXPECT_TRUE(y.matches([&](Index, Index j) {
        double sum = 0;
        for (Index p = 0; p < k; ++p) sum += double{a(0, p)} * (transposed ? b(j, p) : b(p, j));
        return old(0, j) - sum / 2;
      }));
    }
  });
}

TEST_P(VectorKernels, SumAddsEveryElement) {
  EXPECT_EQ(kernels().sum(Matrix(1, 0).data(), 0), 0);
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix x = random.exact(1, width * random.pick({1, 1, 101}));
    double sum = 0;
    for (Index j = 0; j < x.columns(); ++j) sum += x(0, j);
    EXPECT_EQ(kernels().sum(x.data(), x.columns()), sum);
  });
}

TEST_P(VectorKernels, DistancesTakeAnyLayout) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Index height = random.pick({1, 2, 3, 7});
    const Matrix a = random.exact(height, width, random.gap());
    const Matrix b = random.exact(height, width, random.gap());
    const Index a_stride = height > 1 ? &a(1, 0) - &a(0, 0) : width;
    const Index b_stride = height > 1 ? &b(1, 0) - &b(0, 0) : width;
    const auto squares = [&](Range rows, Range columns, Index step) {
      double sum = 0;
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index j = columns.begin; j < columns.end; j += step) sum += std::pow(a(i, j) - b(i, j), 2);
      }
      return sum;
    };
    for (const Index step : {1, 2}) {
      const Matrix y = random.blank(1, height);
      kernels().distances({a.data(), a_stride, step}, {b.data(), b_stride, step}, height,
                          ceil_div(width, step), y.data());
      EXPECT_TRUE(y.matches([&](Index, Index i) { return squares({i, i + 1}, {0, width}, step); }));
    }
    const Matrix y = random.blank(1, width);
    kernels().distances({a.data(), 1, a_stride}, {b.data(), 1, b_stride}, width, height, y.data());
    EXPECT_TRUE(y.matches([&](Index, Index j) { return squares({0, height}, {j, j + 1}, 1); }));
  });
}

TEST_P(VectorKernels, ColumnGapsSumDownRows) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix both = random.exact(16, width, random.gap());
    const Matrix sums = random.blank(1, width);
    const Matrix squares = random.blank(1, width);
    kernels().column_gaps(&both(0, 0), &both(8, 0), both.stride(), 8, width, sums.data(), squares.data());
    const auto total = [&](Index column, int power) {
      double sum = 0;
      for (Index row = 0; row < 8; ++row) sum += std::pow(both(row, column) - both(row + 8, column), power);
      return sum;
    };
    EXPECT_TRUE(sums.matches([&](Index, Index j) { return total(j, 1); }));
    EXPECT_TRUE(squares.matches([&](Index, Index j) { return total(j, 2); }));
  });
}

TEST_P(VectorKernels, BlendWeighsRows) {
  for_each_width(kernels(), [](Random& random, Index width) {
    const Matrix x = random.exact(random.pick({1, 2, 3, 4, 16}), width, random.gap());
    const Matrix weights = random.exact(1, x.rows());
    std::vector<const float*> rows;
    for (Index r = x.rows(); r-- > 0;) rows.push_back(&x(r, 0));
    const Matrix y = random.blank(1, width);
    kernels().blend(rows.data(), weights.data(), x.rows(), y.data(), width);
    EXPECT_TRUE(y.matches([&](Index, Index j) {
      double sum = 0;
      for (Index r = 0; r < x.rows(); ++r) sum += double{weights(0, r)} * x(x.rows() - 1 - r, j);
      return sum;
    }));
  });
}

void check_transpose(const KernelTable& table, Random& random, Index rows, Index columns) {
  SCOPED_TRACE(concat("to ", Shape{rows, columns}));
  const Matrix x = random.reals(columns, rows, random.gap());
  const Matrix y = random.blank(rows, columns, random.gap());
  table.transpose(x.data(), x.stride(), y.block());
  EXPECT_TRUE(y.matches([&](Index i, Index j) { return x(j, i); }));
}

TEST_P(VectorKernels, TransposeCoversEveryEdge) {
  for_each_width(kernels(), [](Random& random, Index width) {
    for (const Index other : {Index{1}, Index{2}, random.between(3, 4 * kernels().lanes)}) {
      check_transpose(kernels(), random, width, other);
      check_transpose(kernels(), random, other, width);
    }
  });
}

TEST_P(VectorKernels, TransposeKeepsBitsThatAreNotNormalFloats) {
  const Index size = 2 * kernels().lanes + 1;
  const Matrix x(size, size);
  const Matrix y(size, size);
  const Matrix expected(size, size);
  for (Index i = 0; i < size * size; ++i) {
    // Signalling NaNs and denormals, which is what integers look like.
    const auto bits = static_cast<std::uint32_t>(i + 1) | (i % 2 == 0 ? 0x7f800000U : 0);
    x(i / size, i % size) = expected(i % size, i / size) = std::bit_cast<float>(bits);
  }
  kernels().transpose(x.data(), size, y.block());
  EXPECT_TRUE(y.has_bits_of(expected));
}

TEST_P(VectorKernels, PeakCountsFlopsInProportionToRounds) {
  EXPECT_GE(kernels().peak(10), 20 * kernels().lanes);
  EXPECT_NEAR(kernels().peak(3000) / kernels().peak(1000), 3, 0.01);
}

}  // namespace
}  // namespace tilefold::test
