// Choosing a token from its scores.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <tilefold/generator.hpp>

namespace tilefold {

/// Throws an `Error` that names a value which is out of range.
void check_sampling(const Sampling& sampling);

/// The same scores and seed give the same tokens on every platform. Of equal scores, the first is the better.
class Sampler {
 public:
  Sampler(const Sampling& sampling, Index vocabulary_size);

  void reset(const Sampling& sampling);
  /// `context` has the tokens to penalise. It allocates nothing, and throws if the scores allow no choice.
  Token choose(std::span<const float> scores, std::span<const Token> context);

 private:
  std::span<const float> penalize(std::span<const float> scores, std::span<const Token> context);
  /// Returns the best scores in the order of their tokens, which it leaves in `tokens_`.
  std::span<const float> keep_top_k(std::span<const float> scores, std::span<const float> maxima);
  /// Returns an index into the scores.
  std::size_t draw(std::span<const float> scores, float largest);

  Sampling sampling_;
  std::uint64_t draws_ = 0;
  // Room for a whole vocabulary. Only what a kind of sampling touches becomes resident.
  // NOLINTBEGIN(modernize-avoid-c-arrays): a vector would touch it all
  std::unique_ptr<std::uint64_t[]> ranks_;
  std::unique_ptr<float[]> scores_;
  std::unique_ptr<Token[]> tokens_;
  std::unique_ptr<std::uint32_t[]> weights_;
  std::unique_ptr<float[]> maxima_;
  // NOLINTEND(modernize-avoid-c-arrays)
};

}  // namespace tilefold
