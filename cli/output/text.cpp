#include "output/text.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include <utf8/checked.h>

namespace tilefold::cli {
namespace {

bool is_control(char32_t code) {
  const bool reorders_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_lines;
}

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(utf8::distance(text.begin(), text.end()));
}

}  // namespace

std::string formatted(const char* pattern, ...) {
  std::va_list arguments;
  va_start(arguments, pattern);
  std::string text(static_cast<std::size_t>(std::max(std::vsnprintf(nullptr, 0, pattern, arguments), 0)),
                   ' ');
  va_end(arguments);
  va_start(arguments, pattern);
  std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
  va_end(arguments);
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  const auto spell = [&](char byte) { result += formatted("\\x%02x", static_cast<unsigned char>(byte)); };
  for (auto at = text.begin(); at != text.end();) {
    for (const auto invalid = utf8::find_invalid(at, text.end()); at != invalid;) {
      const auto first = at;
      if (is_control(utf8::next(at, invalid))) {
        std::for_each(first, at, spell);
      } else {
        result.append(first, at);
      }
    }
    if (at != text.end()) spell(*at++);
  }
  return result;
}

std::string quote(std::string_view text) { return '\'' + printable(text) + '\''; }

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("%zu ", count).append(noun).append(count == 1 ? "" : "s");
}

std::string byte_size(std::size_t bytes) {
  if (bytes < 1024) return formatted("%zu B", bytes);
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 1024 ? formatted("%.1f KiB", kib) : formatted("%.1f MiB", kib / 1024);
}

void print_line(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void warn(std::string_view message) {
  std::fprintf(stderr, "tilefold: warning: %s\n", printable(message).c_str());
}

void print_table(Table table, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], width_of(row[i]));
    }
  }
  for (auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i].insert(alignment[i] == 'r' ? 0 : row[i].size(), widths[i] - width_of(row[i]), ' ');
    }
    const std::string line = join(row, "  ");
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace tilefold::cli
