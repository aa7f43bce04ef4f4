// A language model in a session that holds its state.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <tilefold/generator.hpp>

#include "generator/folder.hpp"

namespace tilefold {

/// Reads tokens, and scores the next one. A call that fails throws an `Error`.
class Decoder {
 public:
  /// `options.plan.context` must be settled.
  Decoder(const ModelFolder& folder, const GeneratorOptions& options);

  /// Reads the first piece of these tokens, which follow those that it has read.
  void read_piece(std::span<const Token> tokens);
  /// Goes back to at most this many tokens. A model with state that is no cache goes back to none.
  void rewind(Index length);

  /// How many tokens it has read.
  [[nodiscard]] Index length() const { return length_; }
  /// Those of the token after them; empty after a failure or a rewind.
  [[nodiscard]] std::span<const float> scores() const { return scores_; }
  [[nodiscard]] Index vocabulary_size() const { return vocabulary_size_; }
  [[nodiscard]] Session& session() { return session_; }

 private:
  enum class Role : std::uint8_t { tokens, positions, use_cache_branch };

  Session start(const ModelFolder& folder, const GeneratorOptions& options);
  void fill_inputs(std::span<const Token> tokens);
  void take_scores(const Tensor& logits);

  Index piece_;
  Index later_piece_;  ///< after the first
  Index length_ = 0;
  Index vocabulary_size_ = 0;
  /// Those of the inputs that we supply, of which no two have the same.
  std::array<Role, 3> roles_{};
  std::vector<Tensor> inputs_;
  std::vector<std::byte> elements_;  ///< of each input in turn, with room for a piece of int64
  std::size_t logits_ = 0;           ///< among the outputs
  std::vector<float> widened_;       ///< for scores of 16 bits
  std::span<const float> scores_;
  Session session_;  ///< last, as `start` sets the others
};

}  // namespace tilefold
