#include "core/error.hpp"

#include <bit>

namespace tilefold {
namespace {

/// Bytes in the printable character that starts `text`, or 0 if it starts with none.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;

  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  unsigned code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below these lie overlong forms and the C1 controls, which terminals obey.
  constexpr unsigned lowest[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= lowest[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, const char* part) { text += part; }
void append(std::string& text, const Shape& shape) { text += to_string(shape); }
void append(std::string& text, DataType type) { text += name_of(type); }
void append(std::string& text, const Error& error) { text += error.what(); }

void throw_message(const std::string& message, ErrorCode code) { throw Error(message, code); }

std::string quote(std::string_view name) {
  constexpr std::size_t longest = 1024;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "'";
  while (!name.empty() && text.size() < longest) {
    const std::size_t length = printable_length(name);
    if (length > 0) {
      text += name.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(name[0]);
      text += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
    name.remove_prefix(length > 0 ? length : 1);
  }
  return text + (name.empty() ? "'" : "...'");
}

}  // namespace tilefold
