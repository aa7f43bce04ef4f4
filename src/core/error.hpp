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

// There are hundreds of messages, so all that goes into one is kept out of line.
void append(std::string& text, std::string_view part);
void append(std::string& text, const char* part);
void append(std::string& text, const Shape& shape);
void append(std::string& text, DataType type);
template <class Number>
  requires std::is_arithmetic_v<Number>
[[gnu::noinline]] void append(std::string& text, Number number) {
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
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(Parts... parts) {
  throw Error(concat(parts...));
}

/// Passes literals as pointers, so that messages of different lengths share their code.
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(const Parts&... parts) {
  throw_error<std::conditional_t<std::is_array_v<Parts>, const char*, const Parts&>...>(parts...);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

}  // namespace tilefold
