// The sampler, against probabilities that a full sort in float64 gives.
#include "generator/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "generator/folders.hpp"
#include "generator/score_loops.hpp"

namespace tilefold::test {
namespace {

using Scores = std::vector<float>;

std::vector<double> probabilities(Scores scores, const Sampling& sampling, const Tokens& context) {
  for (const Token token : std::set(context.begin(), context.end())) {
    float& score = scores[static_cast<std::size_t>(token)];
    score = score < 0 ? score * sampling.repetition_penalty : score / sampling.repetition_penalty;
  }
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-scores[i], i); });
  if (sampling.top_k > 0) order.resize(std::min(order.size(), static_cast<std::size_t>(sampling.top_k)));
  const auto weight = [&](std::size_t i) {
    return std::exp((double{scores[i]} - scores[order[0]]) / sampling.temperature);
  };
  double total = 0, kept = 0;
  for (const std::size_t i : order) total += weight(i);
  std::vector<double> shares(scores.size());
  for (const std::size_t i : order) {
    if (kept < sampling.top_p * total) kept += shares[i] = weight(i);
  }
  for (double& share : shares) share /= kept;
  return shares;
}

/// No count may be five deviations from its mean, and so an excluded token may never be drawn.
testing::AssertionResult draws_fairly(const Scores& scores, const Sampling& sampling,
                                      const Tokens& context = {}, int draws = 4000) {
  Sampler sampler(sampling, std::ssize(scores));
  std::vector<double> counts(scores.size());
  for (int i = 0; i < draws; ++i) ++counts.at(static_cast<std::size_t>(sampler.choose(scores, context)));
  const std::vector<double> shares = probabilities(scores, sampling, context);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double mean = shares[i] * draws;
    if (std::abs(counts[i] - mean) > (mean > 0 ? 5 * std::sqrt(mean) + 3 : 0))
      return testing::AssertionFailure()
             << "token " << i << " came " << counts[i] << " times, not about " << mean;
  }
  return testing::AssertionSuccess();
}

Scores random_scores(Index count, float range) {
  const Tensor tensor = Builder().random({count}, -range, range);
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

Token choice(const Scores& scores, const Sampling& sampling = {}, const Tokens& context = {}) {
  return Sampler(sampling, std::ssize(scores)).choose(scores, context);
}

TEST(Sampler, GreedyTakesTheFirstLargest) {
  for (const Index count : {1, 2, 255, 256, 257, 700}) {
    for (Index place = 0; place < count; place += 1 + count / 100) {
      Scores scores = random_scores(count, 5);
      scores[static_cast<std::size_t>(place)] = scores.back() = 6;
      ASSERT_EQ(choice(scores), place);
      ASSERT_EQ(choice(scores, {.temperature = 0, .top_k = 0}), place);
      ASSERT_EQ(choice(scores, {.top_k = 0, .top_p = 1e-9F}), place);
    }
  }
}

TEST(Sampler, DrawsWithExactProbabilities) {
  for (const Index count : {7, 1100}) {
    const Scores scores = random_scores(count, count < 10 ? 2 : 30);
    for (const Index top_k : {0, 2, 5, 40, 5000}) {
      for (const auto& [temperature, top_p] : {std::pair{1.0F, 1.0F}, {0.5F, 0.9F}, {3.0F, 0.4F}}) {
        EXPECT_TRUE(draws_fairly(scores, {.temperature = temperature, .top_k = top_k, .top_p = top_p}))
            << count << " " << top_k << " " << top_p;
      }
    }
  }
}

TEST(Sampler, BreaksTiesByTheLowerToken) {
  const Scores equal(600, -3);
  EXPECT_TRUE(draws_fairly(equal, {.top_k = 2}));
  EXPECT_TRUE(draws_fairly(equal, {.top_k = 10, .top_p = 0.5}));
  EXPECT_TRUE(draws_fairly(equal, {.top_k = 0, .top_p = 0.015625}));
  EXPECT_TRUE(draws_fairly({-0.0F, -0.0F, 0, 0}, {.top_k = 2}));
}

TEST(Sampler, PenalisesEachDistinctTokenOnce) {
  EXPECT_EQ(choice({4, 1.5}, {.repetition_penalty = 2}, {0, 0, 0}), 0);
  EXPECT_EQ(choice({4, 2.5}, {.repetition_penalty = 2}, {0}), 1);
  EXPECT_EQ(choice({-1, -1.5}, {.repetition_penalty = 2}, {0}), 1);
  for (const Index top_k : {0, 4})
    EXPECT_TRUE(draws_fairly({-1, 2, 0.5, -0.5, 1.5, 1}, {.repetition_penalty = 1.7F, .top_k = top_k},
                             {1, 3, 1, 5, 3}));
}

TEST(Sampler, TakesExtremeScoresAndTemperatures) {
  const Scores scores = {-INFINITY, 1, -3e38F, 2, -INFINITY};
  for (const float temperature : {1e-44F, 1e-30F, 1.0F, 1e30F}) {
    for (const Index top_k : {0, 4})
      EXPECT_TRUE(draws_fairly(scores, {.temperature = temperature, .top_k = top_k}));
  }
  EXPECT_TRUE(draws_fairly({3e38F, -3e38F, 3e38F}, {.top_k = 0}));
}

TEST(Sampler, RefusesScoresThatAllowNoChoice) {
  for (std::size_t place = 0; place < 600; ++place) {
    Scores scores(600, 1);
    scores[place] = NAN;
    EXPECT_THROW(choice(scores), Error) << place;
  }
  EXPECT_THROW(choice({1, INFINITY}, {.top_k = 0}), Error);
  EXPECT_THROW(choice({-INFINITY, -INFINITY}), Error);
}

TEST(Sampler, WeighsToSixDigits) {
  Scores scores = random_scores(5000, 20);
  std::vector<std::uint32_t> weights(scores.size());
  const std::uint64_t total = weigh(scores, 20, 1, weights.data());
  EXPECT_EQ(total, std::accumulate(weights.begin(), weights.end(), std::uint64_t{0}));
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double exact = std::exp2(30 + double{scores[i] - 20});
    ASSERT_NEAR(weights[i], exact, 0.5 + 1e-6 * exact) << scores[i];
  }
}

// With equal scores, a token is the top byte of SplitMix64, whose published outputs for the seed 0 start with
// 0xe220a839..., 0x6e789e6a... and 0x06c45d18....
TEST(Sampler, DrawsTheSameOnEveryPlatform) {
  Sampler sampler({.top_k = 0}, 256);
  for (const Token expected : {0xe2, 0x6e, 0x06}) EXPECT_EQ(sampler.choose(Scores(256, 1), {}), expected);
}

}  // namespace
}  // namespace tilefold::test
