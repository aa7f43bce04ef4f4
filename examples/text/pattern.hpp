// A regular expression with Unicode's classes of characters, by PCRE2.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <tilefold/result.hpp>

class Pattern {
 public:
  /// A literal pattern matches only its own text.
  static tilefold::Result<Pattern> compile(std::string_view source, bool is_literal = false);

  /// Appends each match, and each stretch between matches, in order. The text must be valid UTF-8.
  tilefold::Result<> split(std::string_view text, std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<void> code_;
};
