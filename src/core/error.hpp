#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <tilefold/result.hpp>
#include <tilefold/tensor.hpp>

namespace tilefold {

/// The one exception that loading and planning throw. The API turns it into a `Result`.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, ErrorCode code = ErrorCode::none)
      : std::runtime_error(message), code_(code) {}

  /// `none` leaves the code to the public function that fails.
  [[nodiscard]] ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

/// A name from a user's file in quotes, cut short if long, with control characters and bad UTF-8 escaped.
std::string quote(std::string_view name);

// There are hundreds of messages, so all that goes into one is kept out of line.
void append(std::string& text, std::string_view part);
void append(std::string& text, const char* part);
void append(std::string& text, const Shape& shape);
void append(std::string& text, DataType type);
void append(std::string& text, const Error& error);
inline void append(std::string& /*text*/, ErrorCode /*code*/) {}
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

constexpr ErrorCode code_of(const auto& /*part*/) { return ErrorCode::none; }
constexpr ErrorCode code_of(ErrorCode code) { return code; }
inline ErrorCode code_of(const Error& error) { return error.code(); }

[[noreturn]] void throw_message(const std::string& message, ErrorCode code);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(Parts... parts) {
  ErrorCode code = ErrorCode::none;
  ((code = code == ErrorCode::none ? code_of(parts) : code), ...);
  throw_message(concat(parts...), code);
}

/// The parts are those of `concat`. The first that is an `ErrorCode`, or an `Error` with one, gives the code.
/// Literals are passed as pointers, so that messages of different lengths share their machine code.
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(const Parts&... parts) {
  throw_error<std::conditional_t<std::is_array_v<Parts>, const char*, const Parts&>...>(parts...);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

}  // namespace tilefold
