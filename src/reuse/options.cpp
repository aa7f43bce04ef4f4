#include "reuse/options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <locale>
#include <sstream>

#include "core/build.hpp"
#include "core/error.hpp"
#include "core/settings_file.hpp"

namespace tilefold {
namespace {

constexpr SettingsFormat format{"reuse", 2};
constexpr float largest_tolerance = 1000;

// In the order of their enumerations.
constexpr std::array<std::string_view, 3> modes = {"off", "frames", "cluster"};
constexpr std::array<std::string_view, 3> scopes = {"picture", "batch", "runs"};
constexpr std::array<std::string_view, 2> answers = {"no", "yes"};

template <class Enum>
bool parse(std::string_view text, std::span<const std::string_view> names, Enum& value) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) value = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

template <class Integer>
bool parse(std::string_view text, Integer& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

// Through streams, as not every standard library has <charconv> for floats.
bool parse(std::string_view text, std::optional<float>& tolerance) {
  if (text == "none") return true;
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  return stream >> tolerance.emplace() && stream.eof();
}

/// With the fewest digits that read back as the same number.
std::string spelled(std::optional<float> tolerance) {
  if (!tolerance) return "none";
  for (int digits = 1;; ++digits) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream.precision(digits);
    stream << *tolerance;
    if (std::optional<float> back; digits == 9 || (parse(stream.str(), back) && back == tolerance))
      return stream.str();
  }
}

bool parse_noise(std::string_view text, ReuseOptions& options) {
  options.noise_gate = text != "off";
  options.noise.reset();
  return text == "off" || text == "auto" || (parse(text, options.noise) && options.noise);
}

bool take(ReuseOptions& options, std::string_view name, std::string_view value) {
  if (name == "mode") return parse(value, modes, options.mode);
  if (name == "tolerance") return parse(value, options.tolerance) && options.tolerance;
  if (name == "integer tolerance")
    return parse(value, options.integer_tolerance) && options.integer_tolerance;
  if (name == "noise") return parse_noise(value, options);
  if (name == "memory limit") return parse(value, options.memory_limit);
  if (name == "adaptive") return parse(value, answers, options.adaptive);
  if (name == "hash bits") return parse(value, options.hash_bits);
  if (name == "granularity") return parse(value, options.granularity);
  if (name == "scope") return parse(value, scopes, options.scope);
  if (name == "verified") return parse(value, answers, options.verified);
  return name == concat("convolution ", options.layer_tolerances.size()) &&
         parse(value, options.layer_tolerances.emplace_back());
}

}  // namespace

void require_reuse() {
  require(has_reuse, ErrorCode::unsupported, "this build has no reuse, as TILEFOLD_REUSE is off");
}

void validate(const ReuseOptions& options) {
  const auto in_range = [](std::optional<float> tolerance) {
    return !tolerance || (*tolerance >= 0 && *tolerance <= largest_tolerance);
  };
  require(in_range(options.tolerance) && in_range(options.integer_tolerance) &&
              std::ranges::all_of(options.layer_tolerances, in_range),
          ErrorCode::invalid_argument, "a reuse tolerance must be from 0 to ",
          static_cast<int>(largest_tolerance));
  require(!options.noise || (*options.noise >= 0 && std::isfinite(*options.noise)),
          ErrorCode::invalid_argument, "the noise for reuse must be a finite number that is not negative");
  require(options.hash_bits >= 1 && options.hash_bits <= 32, ErrorCode::invalid_argument,
          "hash bits must be from 1 to 32, not ", options.hash_bits);
  require(options.granularity >= 0, ErrorCode::invalid_argument,
          "the granularity of clustering must not be negative");
  require(options.mode <= ReuseMode::cluster && options.scope <= ClusterScope::runs,
          ErrorCode::invalid_argument, "the reuse mode or scope is unknown");
}

std::optional<float> tolerance_of(const ReuseOptions& options, std::size_t convolution) {
  if (convolution < options.layer_tolerances.size()) return options.layer_tolerances[convolution];
  return options.tolerance.value_or(options.mode == ReuseMode::frames ? 0.02F : 0.001F);
}

float integer_tolerance(const ReuseOptions& options) {
  return options.integer_tolerance.value_or(
      options.layer_tolerances.empty() ? tolerance_of(options, 0).value_or(0) : 0);
}

bool has_noise_gate(const ReuseOptions& options) {
  const auto approximates = [](std::optional<float> tolerance) { return tolerance > 0; };
  return options.noise_gate.value_or(options.noise || integer_tolerance(options) > 0 ||
                                     approximates(tolerance_of(options, 0)) ||
                                     std::ranges::any_of(options.layer_tolerances, approximates));
}

ReuseOptions read_reuse_file(const std::string& path) {
  ReuseOptions options;
  const int version = read_settings(path, format, [&](std::string_view name, std::string_view value) {
    return take(options, name, value) ? "" : "is not a setting, or is out of order";
  });
  if (version == 1) {
    require(!options.noise_gate.has_value() && !options.integer_tolerance, ErrorCode::invalid_argument,
            "reuse file ", quote(path), ": the lines 'noise' and 'integer tolerance' need version 2");
    options.noise_gate = false;
    options.integer_tolerance = 0.0F;
  }
  try {
    validate(options);
  } catch (const Error& error) {
    fail("reuse file ", quote(path), ": ", error);
  }
  return options;
}

void write_reuse_file(const std::string& path, const ReuseOptions& options) {
  validate(options);
  std::string lines;
  const auto add = [&](std::string_view name, const auto& value) {
    lines += concat(name, ": ", value, "\n");
  };
  add("mode", modes[static_cast<std::size_t>(options.mode)]);
  if (options.tolerance) add("tolerance", spelled(options.tolerance));
  if (options.integer_tolerance) add("integer tolerance", spelled(options.integer_tolerance));
  if (options.noise_gate.has_value() || options.noise)
    add("noise", !has_noise_gate(options) ? "off" : options.noise ? spelled(options.noise) : "auto");
  add("memory limit", options.memory_limit);
  add("adaptive", answers[options.adaptive ? 1 : 0]);
  add("hash bits", options.hash_bits);
  add("granularity", options.granularity);
  add("scope", scopes[static_cast<std::size_t>(options.scope)]);
  add("verified", answers[options.verified ? 1 : 0]);
  for (std::size_t index = 0; index < options.layer_tolerances.size(); ++index) {
    add(concat("convolution ", index), spelled(options.layer_tolerances[index]));
  }
  write_settings(path, format, lines);
}

}  // namespace tilefold
