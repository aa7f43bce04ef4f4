#include "input/labels.hpp"

#include <algorithm>

#include <utf8/checked.h>

#include "error.hpp"
#include "input/bytes.hpp"
#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

struct Decoded {
  std::string utf8;
  bool is_valid;
};

Decoded from_utf16(std::string_view bytes, std::endian order) {
  std::u16string units;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2)
    units += static_cast<char16_t>(read_number(bytes, at, 2, order));
  try {
    return {utf8::utf16to8(units), bytes.size() % 2 == 0};
  } catch (const utf8::exception&) {
    std::ranges::replace_if(units, [](char16_t unit) { return unit >= 0xd800 && unit < 0xe000; }, u'\ufffd');
    return {utf8::utf16to8(units), false};
  }
}

Decoded decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes.substr(2), std::endian::little);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes.substr(2), std::endian::big);
  return {std::string(bytes.substr(utf8::starts_with_bom(bytes) ? 3 : 0)), utf8::is_valid(bytes)};
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, std::size_t classes) {
  const auto [text, is_valid] = decode_text(read_file(path));
  if (text.find('\0') != std::string::npos) fail(quote(path) + " is not text; save it as UTF-8");
  if (!is_valid) warn(quote(path) + " is not valid Unicode, so some names will look wrong; save it as UTF-8");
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
