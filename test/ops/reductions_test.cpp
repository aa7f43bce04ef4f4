// Statistics along axes, in either layout, against plain loops in doubles.
#include "support/oracle.hpp"

namespace tilefold::test::oracle {
namespace {

/// Small ones, and some with an axis that the reducer must cut into parts.
Shape shape_to_reduce(Builder& net) {
  return any_of<Shape>(
      net, {{2, 3, 5}, {1, 1, 40}, {3, 37, 18}, {2, 1, 1}, {1, 2, 4500}, {2, 300, 9}, {140, 17, 2}});
}

/// Calls `statistic` on each line, which has the elements that differ only along these axes.
Array reduce_lines(const Array& x, const Shape& axes, const auto& statistic) {
  Shape shape = x.shape;
  for (const Index axis : axes) shape[static_cast<std::size_t>(axis)] = 1;
  Array result(shape);
  std::vector<Numbers> lines(result.values.size());
  for_each_place(x.shape, [&](const Shape& at) { lines[result.offset(at)].push_back(x[at]); });
  std::ranges::transform(lines, result.values.begin(), statistic);
  return result;
}

double total_of(const Numbers& line) { return std::accumulate(line.begin(), line.end(), 0.0); }
double mean_of(const Numbers& line) { return total_of(line) / static_cast<double>(line.size()); }
double squares_of(const Numbers& line) {
  return std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
}

/// NaN beats every number.
std::size_t best_in(const Numbers& line, double sign, bool prefer_last = false) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const bool ties = line[i] == line[best] || (std::isnan(line[i]) && std::isnan(line[best]));
    if (ties ? prefer_last : std::isnan(line[i]) || sign * line[i] > sign * line[best]) best = i;
  }
  return best;
}

double log_sum_exp_of(const Numbers& line) {
  double sum = 0;
  for (const double x : line) sum += std::exp(x);
  return std::log(sum);
}

TEST(Reductions, FollowTheirDefinitionsOverAnyAxes) {
  const std::vector<std::pair<const char*, double (*)(const Numbers&)>> all{
      {"ReduceSum", total_of},
      {"ReduceMean", mean_of},
      {"ReduceSumSquare", squares_of},
      {"ReduceL2", [](const Numbers& line) { return std::sqrt(squares_of(line)); }},
      {"ReduceLogSumExp", log_sum_exp_of},
      {"ReduceMax", [](const Numbers& line) { return line[best_in(line, 1)]; }},
      {"ReduceMin", [](const Numbers& line) { return line[best_in(line, -1)]; }}};
  for_each_seed(100, [&](Builder& net) {
    const auto [op, statistic] = any_of(net, all);
    Array x(net.random(shape_to_reduce(net), -1, 5));
    if (net.between(0, 2) == 0) sprinkle(net, x, {NAN, HUGE_VAL, -HUGE_VAL});
    const auto axes = any_of<Shape>(net, {{0}, {1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}});
    const DataType type = net.between(0, 4) == 0 ? DataType::float64 : DataType::float32;
    net.output(net.op(op, {laid_out(net, x, net.between(0, 1) == 1, type), net.list(axes)}));
    EXPECT_TRUE(gives(net, reduce_lines(x, axes, statistic), 2e-6)) << op;
  });
}

TEST(Reductions, ANormSurvivesSquaresThatFloatsCannotHold) {
  for (const float unit : {0x1p-100F, 0x1p100F, 0.0F}) {
    const Tensor norm = single(21, "ReduceL2", {row({3 * unit, -4 * unit})}, {}).run()[0];
    EXPECT_EQ(norm.values<float>()[0], 5 * unit);
  }
}

TEST(Reductions, ArgumentsBreakTiesAsAsked) {
  for_each_seed(60, [](Builder& net) {
    Array x = random_integers(net, shape_to_reduce(net), -20, 20);
    const auto type =
        any_of<DataType>(net, {DataType::float32, DataType::float32, DataType::float64, DataType::int32});
    if (is_floating(type)) sprinkle(net, x, {NAN, HUGE_VAL, -HUGE_VAL, -0.0});
    const auto axis = static_cast<int>(net.between(0, 2));
    const bool largest = net.between(0, 1) == 1;
    const auto last = static_cast<int>(net.between(0, 1));
    net.output(net.op(largest ? "ArgMax" : "ArgMin", {laid_out(net, x, net.between(0, 1) == 1, type)},
                      {{"axis", axis}, {"select_last_index", last}}));
    EXPECT_TRUE(gives(net, reduce_lines(x, {axis}, [&](const Numbers& line) {
                        return static_cast<double>(best_in(line, largest ? 1 : -1, last == 1));
                      })));
  });
}

TEST(Reductions, SoftmaxesLeaveOutMaskedElements) {
  for_each_seed(30, [](Builder& net) {
    Array x(net.random(shape_to_reduce(net), -30, 30));
    sprinkle(net, x, {-HUGE_VAL});
    const auto axis = static_cast<int>(net.between(0, 2));
    const bool logarithmic = net.between(0, 2) > 0;
    net.output(net.op(logarithmic ? "LogSoftmax" : "Softmax", {laid_out(net, x, net.between(0, 1) == 1)},
                      {{"axis", axis}}));
    const Array totals = reduce_lines(x, {axis}, log_sum_exp_of);
    const auto exact = [&](const Shape& at) {
      return logarithmic ? x[at] - totals[at] : std::exp(x[at] - totals[at]);
    };
    EXPECT_TRUE(gives(net, tabulate(x.shape, exact), 2e-6));
  });
}

TEST(Reductions, RunningSumsGoEitherWay) {
  for_each_seed(30, [](Builder& net) {
    const Array x = random_integers(net, shape_to_reduce(net), -9, 9);
    const auto axis = static_cast<std::size_t>(net.between(0, 2));
    const auto exclusive = static_cast<int>(net.between(0, 1));
    const auto reverse = static_cast<int>(net.between(0, 1));
    const auto type = any_of<DataType>(net, {DataType::float32, DataType::float64, DataType::int32});
    net.output(net.op("CumSum",
                      {laid_out(net, x, false, type), net.constant(integers({}, {static_cast<Index>(axis)}))},
                      {{"exclusive", exclusive}, {"reverse", reverse}}));
    Array totals = reduce_lines(x, {static_cast<Index>(axis)}, [](const Numbers&) { return 0; });
    Array expected(x.shape);
    for_each_place(x.shape, [&](Shape at) {
      if (reverse == 1) at[axis] = x.shape[axis] - 1 - at[axis];
      expected[at] = totals[at] + (exclusive == 1 ? 0 : x[at]);
      totals[at] += x[at];
    });
    EXPECT_TRUE(gives(net, expected));
  });
}

/// Of each group of channels in each image, before any gain.
Array standardized(const Array& x, Index groups) {
  Array grouped = x;
  grouped.shape = {x.shape[0], groups, count_of(x.shape) / x.shape[0] / groups};
  const Array means = reduce_lines(grouped, {2}, mean_of);
  const Array centred = tabulate(grouped.shape, [&](const Shape& at) { return grouped[at] - means[at]; });
  const Array squares = reduce_lines(centred, {2}, squares_of);
  Array result = tabulate(grouped.shape, [&](const Shape& at) {
    return centred[at] / std::sqrt(squares[at] / static_cast<double>(grouped.shape[2]) + 1e-5);
  });
  result.shape = x.shape;
  return result;
}

TEST(GroupNormalizations, EveryFormFollowsTheDefinition) {
  for_each_seed(36, [](Builder& net) {
    enum Form : std::uint8_t { instances, groups, exported };
    const auto form = any_of<Form>(net, {instances, groups, exported});
    const auto shape = any_of<Shape>(net, {{2, 6, 3, 5}, {1, 36, 9, 8}, {1, 6, 2500}, {3, 12, 1, 7}});
    const Index count = form == instances ? shape[1] : any_of<Index>(net, {1, 2, 6});
    const Array x(net.random(shape, 2, 6));
    const Array gains(net.random({form == exported ? count : shape[1]}));
    const Array biases(net.random(gains.shape));

    Name y = laid_out(net, x, net.between(0, 1) == 1);
    if (form == exported) y = net.op("Reshape", {y, net.list({0, count, -1})});
    const Names inputs{y, net.constant(gains.as(DataType::float32)),
                       net.constant(biases.as(DataType::float32))};
    y = form == groups ? net.op("GroupNormalization", inputs, {{"num_groups", static_cast<int>(count)}})
                       : net.op("InstanceNormalization", inputs);
    if (form == exported) y = net.op("Reshape", {y, net.list(shape)});
    net.output(net.op("Relu", {y}));

    const Array plain = standardized(x, count);
    const Array expected = tabulate(shape, [&](const Shape& at) {
      const Shape own{at[1] * gains.shape[0] / shape[1]};
      return std::max(plain[at] * gains[own] + biases[own], 0.0);
    });
    EXPECT_TRUE(gives(net, expected, 5e-6));
    EXPECT_TRUE(wide::near(net.run({.optimize = false})[0], expected.values, 5e-6));
    EXPECT_TRUE(says(net.steps(), {"GroupMoments", "Normalization+Relu"}));
  });
}

TEST(GroupNormalizations, ReshapesThatSplitAChannelAreKept) {
  Builder net(21);
  const Array x(net.random({2, 3, 4, 4}));
  const Name halves = net.op("Reshape", {laid_out(net, x, true), net.list({2, 2, -1})});
  const Name y =
      net.op("InstanceNormalization", {halves, net.constant(row({1, 1})), net.constant(row({0, 0}))});
  net.output(net.op("Reshape", {y, net.list(x.shape)}));
  EXPECT_TRUE(gives(net, standardized(x, 2), 2e-6));
}

}  // namespace
}  // namespace tilefold::test::oracle
