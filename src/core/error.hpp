#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <tilefold/tensor.hpp>

namespace tilefold {

/// The one exception that loading and planning throw. The API turns it into a `Result`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A name from a user's file in quotes, cut short if long, with control characters and bad UTF-8 escaped.
std::string quote(std::string_view name);

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, const Shape& shape) { text += to_string(shape); }
inline void append(std::string& text, DataType type) { text += name_of(type); }
template <class Number>
  requires std::is_arithmetic_v<Number>
void append(std::string& text, Number number) {
  text += std::to_string(number);
}

/// Joins strings, numbers, shapes and types.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

}  // namespace tilefold
