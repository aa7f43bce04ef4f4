#include "reuse_warnings.hpp"

#include <algorithm>
#include <cmath>

#include "commands/commands.hpp"
#include "input/elements.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// Why the option has no effect; empty if it has one.
std::string_view why_unused(std::string_view option, const Arguments& arguments) {
  const bool calibrates = arguments.command == calibrate;
  ReuseMode mode = arguments.options.reuse.mode;
  const bool turned_off = mode == ReuseMode::off && std::ranges::count(arguments.reuse_given, "--reuse") > 0;
  if (calibrates && option == "--reuse" && turned_off) return "calibrate takes frames or cluster";
  if (calibrates && option == "--reuse-tolerance") return "calibrate chooses the tolerances";
  if (calibrates && mode == ReuseMode::off) mode = ReuseMode::frames;

  if (option == "--reuse" || option == "--reuse-settings") {
    if (mode == ReuseMode::off) return option != "--reuse" && turned_off ? "--reuse off overrides it" : "";
    if (mode != ReuseMode::frames) return "";
    if (arguments.command == bench) return "bench empties the frame cache before every run";
    return arguments.command == run && !arguments.sequence ? "the frame cache needs --sequence" : "";
  }
  if (option == "--reuse-noise") return mode == ReuseMode::frames ? "" : "it needs --reuse frames";
  if (option == "--reuse-bits" || option == "--reuse-granularity" || option == "--reuse-scope")
    return mode == ReuseMode::cluster ? "" : "it needs --reuse cluster";
  return mode == ReuseMode::off ? "it needs --reuse frames or --reuse cluster" : "";
}

}  // namespace

void warn_of_unused_reuse_options(const Arguments& arguments) {
  for (const std::string& option : arguments.reuse_given) {
    if (const std::string_view reason = why_unused(option, arguments); !reason.empty())
      warn((option + " has no effect: ").append(reason));
  }
}

void warn_of_implausible_noise(const ReuseOptions& reuse, const Tensor& input) {
  if (reuse.mode != ReuseMode::frames || !reuse.noise) return;
  double largest = 0;
  for (const double value : to_doubles(input)) largest = std::max(largest, std::abs(value));
  if (largest == 0 || *reuse.noise <= largest / 4) return;
  warn(formatted(
      "a noise of %g will hide real changes, as the input's values reach only %.3g. It is in the units "
      "of the model's input: 3 grey levels are 0.012 where that goes from 0 to 1",
      *reuse.noise, largest));
}

}  // namespace tilefold::cli
