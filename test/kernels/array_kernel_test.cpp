// The kernels of `arrays.hpp`, against plain loops in doubles and the maths library.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cases.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(WholeArrayKernels);

struct KnownFunction {
  Function function;
  double (*exact)(double a, double b);
  double limit;  ///< of the operands that it may not leave to its caller
  bool needs_positive = false;
};

constexpr KnownFunction known_functions[] = {
    {Function::floor, [](double a, double) { return std::floor(a); }, 1e8},
    {Function::ceil, [](double a, double) { return std::ceil(a); }, 1e8},
    {Function::round, [](double a, double) { return std::nearbyint(a); }, 1e8},
    {Function::sign, [](double a, double) { return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a); },
     1e8},
    {Function::sin, [](double a, double) { return std::sin(a); }, 8000},
    {Function::cos, [](double a, double) { return std::cos(a); }, 8000},
    {Function::atan, [](double a, double) { return std::atan(a); }, 1e8},
    {Function::log, [](double a, double) { return std::log(a); }, 1e8, true},
    {Function::log1p, [](double a, double) { return std::log1p(a); }, 1e8, true},
    {Function::power, [](double a, double b) { return std::pow(a, b); }, 1e4, true},
};

Tolerance tolerance_of(Function function) { return {0, function <= Function::sign ? 0 : 3 * 0x1p-23}; }

TEST_P(WholeArrayKernels, FunctionsAreAccurateAtEveryScale) {
  for_each_case(40, [&](Random& random) {
    const Index count = random.between(1, 4 * kernels().lanes + 1);
    for (const KnownFunction& known : known_functions) {
      SCOPED_TRACE(concat("function ", static_cast<int>(known.function)));
      const Matrix a = random.reals(1, count, 0, random.pick({1e-6, 0.1, 1.0, 4.0, 100.0, known.limit}));
      const Matrix b = random.reals(1, count, 0, 3);
      if (known.needs_positive) a.fill([&](Index, Index i) { return std::abs(a(0, i)); });
      const Matrix y = random.blank(1, count);
      EXPECT_TRUE(kernels().arrays.evaluate(known.function, a.data(), b.data(), y.data(), count));
      EXPECT_TRUE(y.matches([&](Index, Index i) { return known.exact(a(0, i), b(0, i)); },
                            tolerance_of(known.function)));
    }
  });
}

TEST_P(WholeArrayKernels, FunctionsAreRightOrGiveUpOnHardOperands) {
  std::vector<float> hard{not_a_number};
  for (const float size : {0.0F,       1e-30F,     0.49999997F, 0.5F,       1.0F,   1.5F,    1.5707964F,
                           2.0F,       2.5F,       3.0F,        3.1415927F, 355.0F, 8191.0F, 252.89821F,
                           1048575.0F, 4194304.5F, 8388607.5F,  8388609.0F, 3e9F,   3e38F,   infinity})
    hard.insert(hard.end(), {size, -size});
  const Index count = std::ssize(hard);
  std::vector<float> y(hard.size());
  for (const KnownFunction& known : known_functions) {
    for (const float second : known.function == Function::power ? hard : std::vector{1.0F}) {
      const std::vector b(hard.size(), second);
      const bool settled = kernels().arrays.evaluate(known.function, hard.data(), b.data(), y.data(), count);
      EXPECT_EQ(settled, std::ranges::none_of(y, [](float value) { return std::isnan(value); }));
      for (std::size_t i = 0; i < hard.size(); ++i) {
        const double exact = known.exact(hard[i], second);
        const bool may_give_up = known.function > Function::sign && known.function != Function::atan;
        if (std::isnan(y[i]) && (may_give_up || std::isnan(exact))) continue;
        const double expected = std::abs(exact) > 0x1p128 ? exact * infinity : exact;
        const Tolerance tolerance{0x1p-126,
                                  tolerance_of(known.function).relative};  // denormals may be flushed
        EXPECT_TRUE(tolerance.accepts(y[i], expected) && std::signbit(y[i]) == std::signbit(exact))
            << "function " << static_cast<int>(known.function) << " of " << hard[i] << " and " << second
            << " is " << y[i];
      }
    }
  }
}

/// A sheet in guarded memory.
struct TestSheet {
  explicit TestSheet(Random& random, Index lanes)
      : in_rows(random.chance()),
        lines(random.between(1, in_rows ? 5 : 3 * lanes + 1)),
        length(random.between(1, in_rows ? 5 * lanes + 1 : 9)),
        matrix(random.reals(in_rows ? lines : length, in_rows ? length : lines, random.gap(), 4)) {}

  [[nodiscard]] float& at(Index line, Index i) const { return in_rows ? matrix(line, i) : matrix(i, line); }
  [[nodiscard]] Sheet sheet() const { return {matrix.data(), matrix.stride(), lines, length, in_rows}; }

  bool in_rows;
  Index lines;
  Index length;
  Matrix matrix;
};

TEST_P(WholeArrayKernels, ExtremesKeepNanAndInfinities) {
  for_each_case(200, [&](Random& random) {
    const TestSheet x(random, kernels().lanes);
    for (Index left = random.between(0, 4); left > 0; --left) {
      const Index line = random.between(0, x.lines - 1);
      const Index position = random.between(0, x.length - 1);
      x.at(line, position) = random.pick({not_a_number, infinity, -infinity, 3e38F, -3e38F});
    }
    const bool smallest = random.chance();
    const Matrix y = random.blank(1, x.lines);
    kernels().arrays.extremes(x.sheet(), smallest, y.data());
    EXPECT_TRUE(y.matches([&](Index, Index line) {
      float best = x.at(line, 0);
      for (Index i = 0; i < x.length; ++i) {
        const float value = x.at(line, i);
        if (std::isnan(value) || (smallest ? value < best : value > best)) best = value;
      }
      return best;
    }));
  });
}

TEST_P(WholeArrayKernels, PairsOfSumsFollowTheirDefinitions) {
  for_each_case(100, [&](Random& random) {
    const TestSheet x(random, kernels().lanes);
    const Matrix centres = random.reals(1, x.lines);
    x.at(0, 0) = centres(0, 0);
    const auto sum_of = [&](double (*term)(double)) {
      return [&, term](Index, Index line) {
        double sum = 0;
        for (Index i = 0; i < x.length; ++i) sum += term(double{x.at(line, i)} - centres(0, line));
        return sum;
      };
    };
    const Matrix first = random.blank(1, x.lines);
    const Matrix second = random.blank(1, x.lines);
    const Tolerance tolerance{1e-6 * static_cast<double>(x.length), 2e-6};
    kernels().arrays.sum_pairs(SumPair::deviations, x.sheet(), centres.data(), first.data(), second.data());
    EXPECT_TRUE(first.matches(sum_of([](double d) { return d; }), tolerance));
    EXPECT_TRUE(second.matches(sum_of([](double d) { return d * d; }), tolerance));
    kernels().arrays.sum_pairs(SumPair::exponentials, x.sheet(), centres.data(), first.data(), second.data());
    EXPECT_TRUE(first.matches(sum_of([](double d) { return d < 0 ? std::exp(d) : 0; }), tolerance));
    EXPECT_TRUE(second.matches(sum_of([](double d) { return d < 0 ? 0.0 : 1.0; })));
  });
}

TEST_P(WholeArrayKernels, ASearchListsWhatPassesTheBoundOrIsNan) {
  for_each_case(100, [&](Random& random) {
    const Index count = random.between(1, 200);
    const Matrix x = random.exact(1, count);
    for (const float odd : {not_a_number, infinity, -infinity}) x(0, random.between(0, count - 1)) = odd;
    const float sign = random.pick({1.0F, -1.0F});
    const float bound = random.pick({0.0F, 0.75F, -0.5F, infinity, -infinity, not_a_number});
    std::vector<std::int32_t> expected;
    for (std::int32_t i = 0; i < count; ++i) {
      if (std::isunordered(x(0, i), bound) || sign * x(0, i) > bound) expected.push_back(i);
    }
    std::vector<std::int32_t> found(static_cast<std::size_t>(count));
    found.resize(
        static_cast<std::size_t>(kernels().arrays.find_above(x.data(), count, sign, bound, found.data())));
    EXPECT_EQ(found, expected);
  });
}

TEST_P(WholeArrayKernels, RunningSumsAreKeptInDoubles) {
  for_each_case(30, [&](Random& random) {
    const Index count = random.between(1, 3 * kernels().lanes + 1);
    const Matrix x = random.reals(1, count);
    const Matrix y = random.blank(1, count);
    constexpr double start = 1e3 / 3;
    std::vector totals(static_cast<std::size_t>(count), start);
    kernels().arrays.run_sums(x.data(), totals.data(), y.data(), count);
    for (Index i = 0; const double total : totals) EXPECT_EQ(total, start + x(0, i++));
    EXPECT_TRUE(y.matches([&](Index, Index i) { return static_cast<float>(start + x(0, i)); }));
  });
}

}  // namespace
}  // namespace tilefold::test
