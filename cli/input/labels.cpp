#include "input/labels.hpp"

#include "error.hpp"
#include "input/bytes.hpp"
#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(tail == 0 ? code : 0xff80U >> tail | code >> 6 * tail);
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

std::string from_utf16(std::string_view bytes, std::endian order) {
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    std::uint32_t code = read_number(bytes, at, 2, order);
    const std::uint32_t next = read_number(bytes, at + 2, 2, order);
    if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
      code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
      at += 2;
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes.substr(2), std::endian::little);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes.substr(2), std::endian::big);
  return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, std::size_t classes) {
  const std::string text = to_utf8(read_file(path));
  if (text.find('\0') != std::string::npos) fail(quote(path) + " is not text; save it as UTF-8");
  std::vector<std::string> labels;
  for (const std::string_view line : split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    labels.emplace_back(trim(line));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  // A blank line is a class without a name only if the count needs it.
  if (labels.size() != classes) std::erase(labels, "");
  if (labels.size() != classes) {
    fail(quote(path) + " has " + counted(labels.size(), "label") +
         formatted(", but the model's classes number %zu; it needs one name a line and nothing else",
                   classes));
  }
  return labels;
}

}  // namespace tilefold::cli
