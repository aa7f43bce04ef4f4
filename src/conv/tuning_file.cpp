// A header line with the format's version, a line of "layer: algorithm" for each choice, and a line "end".
#include "conv/tuning_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/settings_file.hpp"
#include "microkernels/winograd_variants.hpp"

namespace tilefold {
namespace {

constexpr SettingsFormat format{"tuning", 1};

bool is_algorithm(std::string_view name) {
  constexpr std::string_view others[] = {"direct",          "direct, banded", "direct, gated",
                                         "direct, grouped", "im2col",         "im2col, BLIS",
                                         "depthwise",       "direct, planar", "winograd, rows"};
  return std::ranges::count(others, name) > 0 ||
         std::ranges::any_of(winograd_variants, [&](const WinogradVariant& variant) {
           return name == concat("winograd F(", variant.outputs, ",", variant.taps, ")");
         });
}

}  // namespace

ConvChoices read_tuning_file(const std::string& path) {
  ConvChoices choices;
  read_settings(path, format, [&](std::string_view layer, std::string_view algorithm) {
    choices[std::string(layer)] = algorithm;
    return is_algorithm(algorithm) ? "" : "names no known algorithm";
  });
  return choices;
}

void write_tuning_file(const std::string& path, const ConvChoices& choices) {
  std::string lines;
  for (const auto& [layer, algorithm] : choices) lines += concat(layer, ": ", algorithm, "\n");
  write_settings(path, format, lines);
}

}  // namespace tilefold
