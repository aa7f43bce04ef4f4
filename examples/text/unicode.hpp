// UTF-8: checking it, composing it, and showing it on a terminal.
#pragma once

#include <string>
#include <string_view>

bool is_utf8(std::string_view text);

/// Unicode's normalization form C, of valid UTF-8.
std::string composed(std::string_view text);

/// Spells as \xNN the bytes that are no UTF-8, or that a terminal would act on. Newlines and tabs stay.
std::string printable(std::string_view text);

/// For a message: printable, and in quotes.
std::string quote(std::string_view text);

/// Prints printable text as it arrives, in whole characters. A token may end inside one.
class TextStream {
 public:
  void print(std::string_view bytes);
  void end_line();

 private:
  std::string unfinished_;
};
