#include "values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "error.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// NaN unless all of the text is a number.
double to_double(std::string_view text) {
  const std::string number(trim(text));
  char* stop = nullptr;
  const double value = std::strtod(number.c_str(), &stop);
  return number.empty() || *stop != '\0' ? std::nan("") : value;
}

double fraction_to_double(std::string_view text) {
  const auto slash = text.find('/');
  const double value = to_double(text.substr(0, slash));
  return slash == std::string_view::npos ? value : value / to_double(text.substr(slash + 1));
}

template <class T>
bool to_integer(std::string_view text, T& value) {
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && stop == text.data() + text.size();
}

}  // namespace

std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most) {
  std::size_t count = 0;
  if (!to_integer(text, count) || count < least || count > most) {
    fail(quote(text) + formatted(" is not a whole number from %zu to %zu", least, most));
  }
  return count;
}

double parse_number(std::string_view text) {
  const double value = fraction_to_double(text);
  if (!std::isfinite(value)) fail(quote(text) + " is not a number such as 0.5 or 1/255");
  return value;
}

std::vector<double> parse_channel_values(std::string_view text) {
  std::vector<double> values;
  for (const std::string_view part : split(text, ',')) values.push_back(parse_number(part));
  if (values.size() != 1 && values.size() != 3) fail(quote(text) + " is neither one number nor three");
  return values;
}

std::size_t parse_byte_size(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string unit(trim(text.substr(digits.size())));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  double factor = unit.empty() || unit == "b" ? 1 : std::nan("");
  double power = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    power *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") factor = power;
  }
  const double bytes = to_double(digits) * factor;
  if (std::isnan(bytes)) fail(quote(text) + " is not a size such as 4096, 512K or 64M");
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  return bytes < static_cast<double>(most) ? static_cast<std::size_t>(bytes) : most;
}

float parse_noise(std::string_view text) {
  const double value = fraction_to_double(text);
  if (!(value >= 0 && value <= 1e9))
    fail(quote(text) + " is not auto, off, or a number such as 0.012 or 3/255");
  return static_cast<float>(value);
}

std::pair<Index, Index> parse_frame_size(std::string_view text) {
  const auto sides = split(text, 'x');
  const auto to_side = [](std::string_view digits, Index& side) {
    return to_integer(digits, side) && side > 0 && side <= Index{largest_count};
  };
  Index width = 0, height = 0;
  if (sides.size() != 2 || !to_side(sides[0], width) || !to_side(sides[1], height))
    fail(quote(text) + " is not a width and a height such as 1280x720");
  return {width, height};
}

NamedShape parse_named_shape(std::string_view text) {
  NamedShape result;
  std::string_view sizes = text;
  if (const auto equals = text.rfind('='); equals != std::string_view::npos) {
    result.name = text.substr(0, equals);
    sizes.remove_prefix(equals + 1);
  }
  if (sizes == "scalar") return result;
  for (const std::string_view size : split(sizes, 'x')) {
    if (!to_integer(size, result.shape.emplace_back()) || result.shape.back() < 0) {
      fail(quote(text) + " is not a shape such as NAME=1x3x224x224");
    }
  }
  return result;
}

}  // namespace tilefold::cli
