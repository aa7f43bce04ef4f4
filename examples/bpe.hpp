// GPT-2's tokenizer: byte-pair encoding over bytes, from vocab.json and merges.txt.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// The first character of some UTF-8.
struct Character {
  char32_t code = 0;
  std::size_t size = 1;  ///< bytes; more than the text has if it is cut short
  bool valid = false;
};
Character first_character(std::string_view text);

/// Calls `fail` on a file or token that it cannot read.
class Tokenizer {
 public:
  explicit Tokenizer(const std::string& folder);

  [[nodiscard]] std::vector<std::int64_t> encode(std::string_view text) const;
  /// Bytes, which may be only part of a character.
  [[nodiscard]] std::string decode(std::int64_t token) const;

 private:
  [[nodiscard]] std::vector<std::string> merge(std::string_view word) const;

  /// The files spell each byte as a visible character.
  std::array<std::string, 256> spellings_;
  std::map<char32_t, char> bytes_;
  std::map<std::string, std::int64_t> ids_;
  std::map<std::int64_t, std::string> tokens_;
  std::map<std::pair<std::string, std::string>, std::size_t> ranks_;
};
