// The random operators, against the moments and frequencies of their distributions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/random.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

constexpr Index draws = 20'001;

Builder drawing(const char* op, const std::vector<Attr>& attrs) {
  Builder net;
  net.output(net.op(op, {}, attrs));
  return net;
}

std::vector<float> copy_of(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

/// Kolmogorov and Smirnov's test, which a true sample fails once in a thousand.
template <class Distribution>
testing::AssertionResult follows(std::vector<float> sample, const Distribution& share_below) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double furthest = 0;
  for (std::size_t i = 0; i < sample.size(); ++i)
    furthest = std::max(furthest, std::abs(share_below(sample[i]) - static_cast<double>(i) / count));
  if (furthest < 1.95 / std::sqrt(count)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the distributions are " << furthest << " apart";
}

double correlation_of_normals(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t i = 0; i < b.size(); ++i) sum += a[i] * b[i];
  return sum / static_cast<double>(b.size());
}

TEST(Random, TheGeneratorIsSplitMix64) {
  EXPECT_EQ(Draw{0}.bits(0), 0xe220a8397b1dcdafU);
  EXPECT_EQ(Draw{0}.bits(1), 0x6e789e6aa1b965f4U);
}

TEST(Random, UniformAndNormalHaveTheirDistributions) {
  const auto uniform = [](double x) { return (x + 2) / 5; };
  const auto normal = [](double x) { return std::erfc((3 - x) / 0.5 / std::sqrt(2.0)) / 2; };
  const Tensor like = floats({draws}, std::vector<float>(draws));
  const Attr shape("shape", Shape{draws});
  EXPECT_TRUE(
      follows(copy_of(drawing("RandomUniform", {shape, {"low", -2.0}, {"high", 3.0}}).run()[0]), uniform));
  EXPECT_TRUE(follows(
      copy_of(single(19, "RandomUniformLike", {like}, {{"low", -2.0}, {"high", 3.0}}).run()[0]), uniform));
  EXPECT_TRUE(
      follows(copy_of(drawing("RandomNormal", {shape, {"mean", 3.0}, {"scale", 0.5}}).run()[0]), normal));
  EXPECT_TRUE(follows(
      copy_of(single(19, "RandomNormalLike", {like}, {{"mean", 3.0}, {"scale", 0.5}}).run()[0]), normal));
  EXPECT_FALSE(
      follows(copy_of(drawing("RandomNormal", {shape, {"mean", 3.0}, {"scale", 0.6}}).run()[0]), normal));
}

TEST(Random, RoundingNeverReachesTheUpperBound) {
  Builder net;
  const Name half = net.op("RandomUniform", {}, {{"shape", Shape{draws}}, {"dtype", 16}});
  net.output(net.op("Cast", {half}, {{"to", 1}}));
  EXPECT_EQ(std::ranges::max(copy_of(net.run()[0])), 1 - 0x1p-8F);
}

TEST(Random, TheTypeIsTheAttributesOrTheInputs) {
  const Tensor doubles = Tensor::own({2}, std::vector<double>(2));
  EXPECT_EQ(single(19, "RandomNormalLike", {doubles}, {}).run()[0].type(), DataType::float64);
  EXPECT_EQ(single(19, "RandomNormalLike", {list({1})}, {{"dtype", 10}}).run()[0].type(), DataType::float16);
  EXPECT_EQ(drawing("RandomNormal", {{"shape", Shape{2, 0}}}).run()[0].shape(), (Shape{2, 0}));
  expect_refusal("RandomUniformLike", {list({1})}, {}, "cannot draw numbers of type int64");
  expect_refusal("RandomUniformLike", {row({1})}, {{"low", 2.0}}, "cannot draw from");
  EXPECT_TRUE(says(drawing("RandomNormal", {}).error(), {"'shape' is missing"}));
}

TEST(Random, BernoulliGivesOneWithItsProbability) {
  std::vector<float> chances;
  for (Index i = 0; i < draws; ++i) chances.insert(chances.end(), {0, 0.3F, 1});
  const Tensor drawn = single(19, "Bernoulli", {row(chances)}, {{"dtype", 6}}).run()[0];
  double ones[3] = {};
  for (std::size_t i = 0; i < chances.size(); ++i) ones[i % 3] += drawn.values<std::int32_t>()[i];
  EXPECT_EQ(ones[0], 0);
  EXPECT_NEAR(ones[1] / draws, 0.3, 0.012);
  EXPECT_EQ(ones[2], draws);
}

TEST(Random, MultinomialDrawsByUnnormalisedLogProbabilities) {
  constexpr float never = -std::numeric_limits<float>::infinity();
  const Tensor logits = floats({2, 3}, {500, never, 500 + std::log(3.0F), never, -500, never});
  const Tensor drawn = single(19, "Multinomial", {logits}, {{"sample_size", int{draws}}}).run()[0];
  ASSERT_EQ(drawn.shape(), (Shape{2, draws}));
  const auto first = drawn.values<std::int32_t>().first(draws);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(first, 2)) / draws, 0.75, 0.012);
  EXPECT_EQ(std::ranges::count(first, 0) + std::ranges::count(first, 2), draws);
  EXPECT_EQ(std::ranges::count(drawn.values<std::int32_t>().last(draws), 1), draws);
  expect_refusal("Multinomial", {floats({1, 2}, {never, never})}, {}, "not finite");
  expect_refusal("Multinomial", {floats({1, 2}, {0, std::nanf("")})}, {}, "NaN");
}

TEST(Random, DropoutInTrainingScalesWhatItKeeps) {
  Builder net;
  net.node("Dropout",
           {net.input(row(std::vector<float>(draws, 3))), net.scalar(0.25), net.constant(truth(true))},
           {"y", "mask"});
  net.output("y");
  net.output("mask");
  const std::vector<Tensor> outputs = net.run();
  const auto is_kept = [](float y, bool kept) { return y == (kept ? 4 : 0); };
  EXPECT_TRUE(std::ranges::equal(outputs[0].values<float>(), outputs[1].values<bool>(), is_kept));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(outputs[1].values<bool>(), true)) / draws, 0.75, 0.012);
  expect_refusal("Dropout", {row({1}), floats({}, {1}), truth(true)}, {}, "below 1");
}

TEST(Random, DrawsFollowTheSeedAndNotTheThreadsOrTheOptimiser) {
  const Builder net = drawing("RandomNormal", {{"shape", Shape{draws}}});
  const Tensor first = net.run({.threads = 1, .seed = 7})[0];
  EXPECT_TRUE(agree(net.run({.threads = 3, .seed = 7})[0], first, 0));
  EXPECT_TRUE(agree(net.run({.optimize = false, .seed = 7})[0], first, 0));
  const Tensor other = net.run({.seed = 8})[0];
  const Tensor own = drawing("RandomNormal", {{"shape", Shape{draws}}, {"seed", 1.0}}).run({.seed = 7})[0];
  EXPECT_NEAR(correlation_of_normals(first.values<float>(), other.values<float>()), 0, 0.03);
  EXPECT_NEAR(correlation_of_normals(first.values<float>(), own.values<float>()), 0, 0.03);
  EXPECT_NEAR(correlation_of_normals(first.values<float>(), first.values<float>().subspan(1)), 0, 0.03);
}

/// How many different numbers three runs on the same input give.
std::size_t different_in_three_runs(const Builder& net, const Options& options = {}) {
  Session session = checked(checked(net.model().plan(options)).session());
  std::set<float> seen;
  for (int run = 0; run < 3; ++run) {
    for (const Tensor& output : checked(session.run(net.samples())))
      seen.insert(output.values<float>().begin(), output.values<float>().end());
  }
  return seen.size();
}

TEST(Random, NothingIsFoldedOrSharedBetweenNodes) {
  Builder net;
  const Name constant = net.weights({4});
  for (int twin = 0; twin < 2; ++twin) {
    net.output(net.op("Neg", {net.op("RandomUniformLike", {constant})}));
    net.output(net.op("RandomNormal", {}, {{"shape", Shape{4}}, {"seed", 5.0}}));
  }
  EXPECT_EQ(different_in_three_runs(net), 3 * 4 * 4U);
}

TEST(Random, TheFrameCacheKeepsNoDraw) {
  Builder net;
  const Name features = net.conv(net.random_input({1, 4, 3, 3}), {4, 4, 3, 3});
  net.output(net.op("Add", {features, net.op("RandomNormalLike", {features})}));
  EXPECT_EQ(different_in_three_runs(net, {.reuse = {.mode = ReuseMode::frames, .adaptive = false}}), 3 * 4U);
}

TEST(Random, BodiesAndDynamicLayersDrawAnew) {
  Builder body = Builder::nested(1);
  body.input(integers({}, {0}));
  body.output(body.input(Tensor::own({}, std::vector<std::uint8_t>{1})));
  body.output(body.op("RandomUniform", {}, {{"shape", Shape{2}}}));
  Builder net;
  const Name stacked = net.op("Loop", {net.input(integers({}, {5})), ""}, {{"body", body}});
  net.output(stacked);
  net.output(net.op("RandomNormalLike", {stacked}));
  EXPECT_EQ(different_in_three_runs(net), 3 * 2 * 10U);
}

TEST(Random, TheStreamGoesOnThroughNewShapes) {
  Builder net;
  net.output(net.op("RandomUniformLike", {net.input(row({0}), {-1})}));
  Session session = checked(checked(net.model().plan()).session());
  std::set<float> firsts;
  for (std::size_t size = 1; size <= 8; ++size)
    firsts.insert(checked(session.run(row(std::vector<float>(size))))[0].values<float>()[0]);
  EXPECT_EQ(firsts.size(), 8U);
}

}  // namespace
}  // namespace tilefold::test
