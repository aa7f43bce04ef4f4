// Generating text with a language model, in token numbers. No function here throws, prints or aborts.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tilefold/export.h>
#include <tilefold/model.hpp>

namespace tilefold {

using Token = std::int32_t;

/// How a token is chosen from the scores. The steps apply in the order of the fields.
struct Sampling {
  /// Divides the positive scores, and multiplies the negative ones, of the tokens that the context holds.
  float repetition_penalty = 1;
  /// Divides the scores. 0 is greedy.
  float temperature = 1;
  /// Draws from this many of the likeliest tokens. 1 is greedy, and 0 sets no limit.
  Index top_k = 1;
  /// Of those, draws from the fewest that together have this probability.
  float top_p = 1;
  std::uint64_t seed = 0;
};

struct GeneratorOptions {
  /// An `Options::context` of 0 is 8,192 here. Either way, the model's own length caps it.
  Options plan{};
  Limits limits{};
  Sampling sampling{};
  /// A prompt is run in pieces of at most this many tokens, which bounds the memory that it needs.
  Index piece = 128;
};

/// One conversation with a model: the tokens so far, and their key-value cache. Use it from one thread at a
/// time. A call that fails leaves it usable, with the tokens that it had.
class TILEFOLD_API Generator {
 public:
  /// Opens a folder as onnxruntime-genai's builder or optimum's exporter wrote it.
  static Result<Generator> open(const std::string& folder, const GeneratorOptions& options = {});

  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// Adds a prompt, or the next turn, to the context. The model reads it in the next call that needs scores.
  Result<> append(std::span<const Token> tokens);
  /// Chooses a token, and adds it to the context. It allocates nothing where `Plan::caches_in_place`.
  Result<Token> next();
  /// The model's score of each token of the vocabulary as the next one. They are valid until the context
  /// changes.
  Result<std::span<const float>> scores();

  /// Keeps only the first tokens of the context. 0 starts afresh.
  Result<> rewind(Index length);
  /// Takes effect with the next token, and starts the random numbers again from the seed.
  Result<> set_sampling(const Sampling& sampling);

  /// As `Session`'s. After `resume`, the next call goes on where the cancelled one stopped.
  void cancel();
  void resume();

  /// The context: all that was appended and chosen.
  [[nodiscard]] std::span<const Token> tokens() const;
  /// The most tokens that the context can hold.
  [[nodiscard]] Index context_length() const;
  [[nodiscard]] Index vocabulary_size() const;
  /// The tokens with which the model ends its text, as the folder lists them.
  [[nodiscard]] const std::vector<Token>& end_tokens() const;
  [[nodiscard]] bool is_end(Token token) const;
  /// The plan of the latest run.
  [[nodiscard]] Plan plan() const;

 private:
  struct Impl;
  explicit Generator(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace tilefold
