// Byte-level byte-pair encoding (BPE), as the tokenizer.json of a Hugging Face model describes it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tilefold/generator.hpp>

#include "text/pattern.hpp"

using tilefold::Token;
using Tokens = std::vector<Token>;

/// What becomes of the name of a special token, such as "<|im_end|>", in a text.
enum class SpecialNames : std::uint8_t { are_text, are_tokens };

class Tokenizer {
 public:
  /// Calls `fail` on a file that it cannot read, or that asks for a step that it lacks.
  explicit Tokenizer(const std::string& path);

  tilefold::Result<Tokens> encode(std::string_view text, SpecialNames names) const;
  /// Bytes, which may be only part of a character. Empty for a number that only pads the vocabulary.
  [[nodiscard]] std::string_view decode(Token token) const;

  /// What the model expects before a whole text, such as Llama's "<|begin_of_text|>".
  [[nodiscard]] const Tokens& start_tokens() const { return start_tokens_; }
  [[nodiscard]] std::optional<Token> added_token(std::string_view name) const;

 private:
  friend class TokenizerFile;

  /// One that is found in the text whole, before that is split.
  struct AddedToken {
    std::string name;
    Token token;
    bool is_special;
    bool is_normalized;  ///< whether it is looked for in the normalized text
  };
  struct Merge {
    std::size_t rank;
    Token result;
  };
  /// Text, and the added token that follows it, if any.
  struct Stretch {
    std::string_view text;
    std::optional<Token> token;
  };

  [[nodiscard]] std::vector<Stretch> split_at_added(std::string_view text, SpecialNames names,
                                                    bool is_normalized) const;
  tilefold::Result<> encode_words(std::string_view text, Tokens& tokens) const;
  tilefold::Result<> encode_word(std::string_view word, Tokens& tokens) const;
  void apply_merges(Tokens& parts) const;

  std::unordered_map<std::string, Token> tokens_;  ///< by their bytes, without the added ones
  std::unordered_map<Token, std::string> texts_;
  std::map<std::pair<Token, Token>, Merge> merges_;
  std::vector<AddedToken> added_;  ///< longest first
  std::vector<Pattern> splitters_;
  Tokens start_tokens_;
  bool composes_ = false;
  bool prefers_whole_words_ = false;
};
