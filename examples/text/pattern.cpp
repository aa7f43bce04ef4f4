#include "text/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "text/unicode.hpp"

namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

tilefold::Result<Pattern> Pattern::compile(std::string_view source, bool is_literal) {
  // \C could cut a character in two.
  const std::uint32_t syntax =
      is_literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(units_of(source), source.size(), PCRE2_UTF | syntax, &error, &offset, nullptr);
  if (code == nullptr) return tilefold::Failure{"the pattern " + quote(source) + ": " + message_of(error)};
  Pattern pattern;
  pattern.code_ = {code, pcre2_code_free};
  return pattern;
}

tilefold::Result<> Pattern::split(std::string_view text, std::vector<std::string_view>& pieces) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::size_t done = 0;
  while (done < text.size()) {
    // Checking the rest of the text again for every match would take quadratic time.
    const int status = pcre2_match(static_cast<const pcre2_code*>(code_.get()), units_of(text), text.size(),
                                   done, PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) return tilefold::Failure{"cannot split the text: " + message_of(status)};
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    if (bounds[0] > done) pieces.push_back(text.substr(done, bounds[0] - done));
    pieces.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
    done = bounds[1];
  }
  if (done < text.size()) pieces.push_back(text.substr(done));
  return {};
}
