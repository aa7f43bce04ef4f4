#include "core/settings_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Takes the next line that is not blank off `text`. Empty at the end.
std::string_view take_line(std::string_view& text) {
  text = trimmed(text);
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  return trimmed(line);
}

std::string header_of(SettingsFormat format) { return concat("tilefold ", format.kind, " "); }

}  // namespace

int read_settings(const std::string& path, SettingsFormat format,
                  FunctionRef<std::string_view(std::string_view, std::string_view)> take) {
  const FileContents file = read_file(path);
  std::string_view text = file.text();
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);

  const std::string header = header_of(format);
  const std::string name = concat(format.kind, " file ", quote(path));
  const std::string_view first = take_line(text);
  require(first.starts_with(header), ErrorCode::invalid_argument, quote(path), " is not a ", format.kind,
          " file: it should be UTF-8 text that begins ", quote(concat(header, format.version)));
  int version = format.version;
  while (version > 0 && first.substr(header.size()) != concat(version)) --version;
  require(version > 0, ErrorCode::invalid_argument, name, " has version ", quote(first.substr(header.size())),
          ", and this release reads version ", format.version, format.version > 1 ? " and earlier" : "");

  for (std::string_view line = take_line(text); line != "end"; line = take_line(text)) {
    require(!line.empty(), ErrorCode::invalid_argument, name, " is cut short: it has no line 'end'");
    const std::size_t colon = line.find(':');
    const std::string_view fault =
        take(trimmed(line.substr(0, colon)),
             colon == std::string_view::npos ? "" : trimmed(line.substr(colon + 1)));
    if (!fault.empty()) fail(ErrorCode::invalid_argument, name, ": the line ", quote(line), " ", fault);
  }
  require(text.empty(), ErrorCode::invalid_argument, name, " goes on after its line 'end'");
  return version;
}

void write_settings(const std::string& path, SettingsFormat format, std::string_view lines) {
  write_file(path, concat(header_of(format), format.version, "\n", lines, "end\n"));
}

}  // namespace tilefold
