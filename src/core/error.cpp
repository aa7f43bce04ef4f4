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

struct PartWriter {
  void operator()(const char* part) const { text += part; }
  void operator()(const std::string* part) const { text += *part; }
  void operator()(const std::string_view* part) const { text += *part; }
  void operator()(const Shape* shape) const { text += to_string(*shape); }
  void operator()(DataType type) const { text += name_of(type); }
  void operator()(const Error* error) const { text += error->what(); }
  void operator()(ErrorCode /*code*/) const {}
  void operator()(auto number) const { text += std::to_string(number); }

  std::string& text;
};

ErrorCode first_code(std::initializer_list<MessagePart> parts) {
  for (const MessagePart& part : parts) {
    ErrorCode code = ErrorCode::none;
    if (const auto* own = std::get_if<ErrorCode>(&part)) code = *own;
    if (const auto* error = std::get_if<const Error*>(&part)) code = (*error)->code();
    if (code != ErrorCode::none) return code;
  }
  return ErrorCode::none;
}

}  // namespace

std::string join_message(std::initializer_list<MessagePart> parts) {
  std::string text;
  for (const MessagePart& part : parts) std::visit(PartWriter{text}, part);
  return text;
}

void throw_message(std::initializer_list<MessagePart> parts) {
  throw Error(join_message(parts), first_code(parts));
}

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
