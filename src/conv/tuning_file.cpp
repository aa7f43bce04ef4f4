// A header line with the format's version, a line of "layer: algorithm" for each choice, and a line "end".
#include "conv/tuning_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "microkernels/winograd_variants.hpp"

namespace tilefold {
namespace {

constexpr std::string_view header = "tilefold tuning ";
constexpr std::string_view version = "1";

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

bool is_algorithm(std::string_view name) {
  constexpr std::string_view others[] = {"direct", "direct, banded", "im2col", "im2col, BLIS", "depthwise"};
  return std::ranges::count(others, name) > 0 ||
         std::ranges::any_of(winograd_variants, [&](const WinogradVariant& variant) {
           return name == concat("winograd F(", variant.outputs, ",", variant.taps, ")");
         });
}

}  // namespace

ConvChoices read_tuning_file(const std::string& path) {
  const FileContents file = read_file(path);
  std::string_view text = file.text();
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);

  const std::string_view first = take_line(text);
  require(first.starts_with(header), quote(path),
          " is not a tuning file: it should be UTF-8 text that begins ", quote(concat(header, version)));
  require(first.substr(header.size()) == version, "tuning file ", quote(path), " has version ",
          quote(first.substr(header.size())), ", and this release reads version ", version);

  ConvChoices choices;
  for (std::string_view line = take_line(text); line != "end"; line = take_line(text)) {
    if (line.empty()) fail("tuning file ", quote(path), " is cut short: it has no line 'end'");
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos || !is_algorithm(trimmed(line.substr(colon + 1)))) {
      fail("tuning file ", quote(path), ": the line ", quote(line), " names no known algorithm");
    }
    choices[std::string(trimmed(line.substr(0, colon)))] = trimmed(line.substr(colon + 1));
  }
  require(text.empty(), "tuning file ", quote(path), " goes on after its line 'end'");
  return choices;
}

void write_tuning_file(const std::string& path, const ConvChoices& choices) {
  std::string text = concat(header, version, "\n");
  for (const auto& [layer, algorithm] : choices) text += concat(layer, ": ", algorithm, "\n");
  write_file(path, text + "end\n");
}

}  // namespace tilefold
