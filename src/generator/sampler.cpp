#include "generator/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/error.hpp"
#include "core/random.hpp"
#include "generator/score_loops.hpp"

namespace tilefold {
namespace {

/// Orders by value, and puts the first of equal values highest. No two ranks are equal.
std::uint64_t rank_of(std::uint32_t value, std::size_t index) {
  return std::uint64_t{value} << 32U | ~static_cast<std::uint32_t>(index);
}

std::size_t index_of(std::uint64_t rank) { return ~static_cast<std::uint32_t>(rank); }

/// An integer that orders as the score does.
std::uint32_t ordered(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);  // -0 becomes 0
  return bits >> 31U != 0 ? ~bits : bits | 1U << 31U;
}

struct Cutoff {
  std::uint64_t rank;    ///< the lowest that is kept
  std::uint64_t amount;  ///< of all that are kept
};

/// Keeps the fewest of the highest ranks that amount to `goal`, where each counts as its value or as 1.
/// This is quickselect, which takes linear time. It reorders the ranks.
Cutoff find_cutoff(std::span<std::uint64_t> ranks, std::uint64_t goal, bool by_value) {
  std::uint64_t kept = 0;
  while (ranks.size() > 1) {
    std::swap(ranks[static_cast<std::size_t>(Draw{}.bits(ranks.size()) % ranks.size())], ranks.back());
    const std::uint64_t pivot = ranks.back();
    std::size_t higher = 0;
    std::uint64_t amount = 0;
    // It has no branch, as none could be predicted.
    for (std::uint64_t& place : ranks) {
      const std::uint64_t rank = place;
      const std::uint64_t is_higher = rank > pivot ? 1 : 0;
      place = ranks[higher];
      ranks[higher] = rank;
      higher += static_cast<std::size_t>(is_higher);
      amount += is_higher * (by_value ? rank >> 32U : 1);
    }
    if (kept + amount >= goal) {
      ranks = ranks.first(higher);
      continue;
    }
    kept += amount + (by_value ? pivot >> 32U : 1);
    if (kept >= goal) return {pivot, kept};
    ranks = ranks.subspan(higher + 1);  // the loop has left the pivot at `higher`
  }
  return {ranks[0], kept + (by_value ? ranks[0] >> 32U : 1)};
}

}  // namespace

void check_sampling(const Sampling& sampling) {
  const auto& [penalty, temperature, top_k, top_p, seed] = sampling;
  require(std::isfinite(penalty) && penalty > 0, ErrorCode::invalid_argument,
          "the repetition penalty must be positive and finite, not ", double{penalty});
  require(std::isfinite(temperature) && temperature >= 0, ErrorCode::invalid_argument,
          "the temperature must be 0 or more, and finite, not ", double{temperature});
  require(top_k >= 0, ErrorCode::invalid_argument, "top-k must be 0 or more, not ", top_k);
  require(top_p > 0 && top_p <= 1, ErrorCode::invalid_argument, "top-p must be above 0 and at most 1, not ",
          double{top_p});
}

Sampler::Sampler(const Sampling& sampling, Index vocabulary_size) : sampling_(sampling) {
  const auto count = static_cast<std::size_t>(vocabulary_size);
  ranks_ = std::make_unique_for_overwrite<std::uint64_t[]>(count);
  scores_ = std::make_unique_for_overwrite<float[]>(count);
  tokens_ = std::make_unique_for_overwrite<Token[]>(count);
  weights_ = std::make_unique_for_overwrite<std::uint32_t[]>(count);
  maxima_ = std::make_unique_for_overwrite<float[]>(count / score_block + 1);
}

void Sampler::reset(const Sampling& sampling) {
  check_sampling(sampling);
  sampling_ = sampling;
  draws_ = 0;
}

std::span<const float> Sampler::penalize(std::span<const float> scores, std::span<const Token> context) {
  const float penalty = sampling_.repetition_penalty;
  if (penalty == 1) return scores;
  std::copy(scores.begin(), scores.end(), scores_.get());
  // Each starts from the model's score, so a token that recurs is penalised only once.
  for (const Token token : context) {
    const float score = scores[static_cast<std::size_t>(token)];
    scores_[static_cast<std::size_t>(token)] = score > 0 ? score / penalty : score * penalty;
  }
  return {scores_.get(), scores.size()};
}

std::span<const float> Sampler::keep_top_k(std::span<const float> scores, std::span<const float> maxima) {
  const auto k = static_cast<std::size_t>(sampling_.top_k);
  // At least k scores reach the kth largest of the blocks' maxima, so most blocks need not be read again.
  float floor = -INFINITY;
  if (k <= maxima.size()) {
    for (std::size_t block = 0; block < maxima.size(); ++block)
      ranks_[block] = rank_of(ordered(maxima[block]), block);
    floor = maxima[index_of(find_cutoff({ranks_.get(), maxima.size()}, k, false).rank)];
  }
  std::size_t count = 0;
  for (std::size_t block = 0; block < maxima.size(); ++block) {
    if (maxima[block] < floor) continue;
    const std::size_t end = std::min(scores.size(), (block + 1) * score_block);
    for (std::size_t i = block * score_block; i < end; ++i) {
      if (scores[i] < floor) continue;
      tokens_[count] = static_cast<Token>(i);
      ranks_[count++] = rank_of(ordered(scores[i]), i);
    }
  }
  const std::uint64_t lowest = find_cutoff({ranks_.get(), count}, k, false).rank;
  // The scores may lie in `scores_`, where none is overwritten before it is read.
  for (std::size_t from = 0, to = 0; to < k; ++from) {
    const auto token = static_cast<std::size_t>(tokens_[from]);
    if (rank_of(ordered(scores[token]), token) < lowest) continue;
    tokens_[to] = tokens_[from];
    scores_[to++] = scores[token];
  }
  return {scores_.get(), k};
}

std::size_t Sampler::draw(std::span<const float> scores, float largest) {
  const double scale =
      std::min<double>(std::numbers::log2e / sampling_.temperature, std::numeric_limits<float>::max());
  const std::uint32_t* weights = weights_.get();
  Cutoff kept{0, weigh(scores, largest, static_cast<float>(scale), weights_.get())};
  if (sampling_.top_p < 1) {
    const auto goal =
        static_cast<std::uint64_t>(std::ceil(sampling_.top_p * static_cast<double>(kept.amount)));
    // All the weights below this one together are too small to be needed.
    const std::uint64_t least = (kept.amount - goal) / scores.size();
    std::uint64_t* ranks = ranks_.get();
    std::size_t count = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      ranks[count] = rank_of(weights[i], i);
      count += weights[i] >= least ? 1 : 0;
    }
    kept = find_cutoff({ranks, count}, goal, true);
  }
  // It walks in the order of the tokens, so that a change in the scores' last bits seldom changes the choice.
  auto rest =
      static_cast<std::uint64_t>(Draw{sampling_.seed}.uniform(draws_++) * static_cast<double>(kept.amount));
  for (std::size_t i = 0;; ++i) {
    if (rank_of(weights[i], i) < kept.rank) continue;
    if (rest < weights[i]) return i;
    rest -= weights[i];
  }
}

Token Sampler::choose(std::span<const float> scores, std::span<const Token> context) {
  scores = penalize(scores, context);
  const std::span maxima(maxima_.get(), (scores.size() + score_block - 1) / score_block);
  require(find_block_maxima(scores, maxima.data()), ErrorCode::run_failed,
          "the model gave a score that is NaN");
  std::size_t best = 0;
  for (std::size_t block = 1; block < maxima.size(); ++block)
    best = maxima[block] > maxima[best] ? block : best;
  const float largest = maxima[best];
  require(std::isfinite(largest), ErrorCode::run_failed, "the largest score is infinite");

  if (sampling_.top_k == 1 || sampling_.temperature == 0) {
    best *= score_block;
    while (scores[best] != largest) ++best;
    return static_cast<Token>(best);
  }
  if (sampling_.top_k == 0 || sampling_.top_k >= std::ssize(scores))
    return static_cast<Token>(draw(scores, largest));
  return tokens_[draw(keep_top_k(scores, maxima), largest)];
}

}  // namespace tilefold
