#include "text/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "text/fail.hpp"

namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

struct Character {
  std::string_view bytes;
  utf8proc_int32_t code;  ///< negative for a lone byte that starts no character
};

Character take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
  const std::string_view bytes = text.substr(0, size > 0 ? static_cast<std::size_t>(size) : 1);
  text.remove_prefix(bytes.size());
  return {bytes, size > 0 ? code : -1};
}

bool is_printable(utf8proc_int32_t code) {
  const bool reorders_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code == '\n' || code == '\t' || (code >= ' ' && code < 0x7f) || (code >= 0xa0 && !reorders_lines);
}

/// How many of the last bytes start a character without finishing it.
std::size_t unfinished_size(std::string_view text) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(text.size(), 3); ++size) {
    // A first byte has as many leading ones as its character has bytes, and a later byte has one.
    const int ones = std::countl_one(static_cast<unsigned char>(text[text.size() - size]));
    if (ones != 1) return static_cast<std::size_t>(ones) > size ? size : 0;
  }
  return 0;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text).code < 0) return false;
  }
  return true;
}

std::string composed(std::string_view text) {
  utf8proc_uint8_t* result = nullptr;
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags
  const auto form_c = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const auto size = utf8proc_map(bytes_of(text), std::ssize(text), &result, form_c);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) fail(utf8proc_errmsg(size));
  return {result, result + size};
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (is_printable(character.code)) {
      result += character.bytes;
      continue;
    }
    for (const char c : character.bytes) {
      const auto byte = static_cast<unsigned char>(c);
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  return result;
}

std::string quote(std::string_view text) { return '\'' + printable(text) + '\''; }

void TextStream::print(std::string_view bytes) {
  unfinished_ += bytes;
  const std::size_t whole = unfinished_.size() - unfinished_size(unfinished_);
  std::fputs(printable(unfinished_.substr(0, whole)).c_str(), stdout);
  std::fflush(stdout);
  unfinished_.erase(0, whole);
}

void TextStream::end_line() { print("\n"); }
