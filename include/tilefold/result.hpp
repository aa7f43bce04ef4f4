#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace tilefold {

/// Why a call failed, for a program to act on. The numbers never change.
enum class ErrorCode : std::uint8_t {
  none = 0,
  other = 1,
  invalid_argument = 2,  ///< an option, input or buffer of the caller's is wrong
  file = 3,              ///< a file cannot be opened, read or written
  invalid_model = 4,     ///< it is damaged or malformed, or does not suit the shapes of its inputs
  unsupported = 5,       ///< it needs an operator, a type or a feature that this build lacks
  wrong_cpu = 6,         ///< the ISA that was asked for, or that a file was packed for, is not available
  out_of_memory = 7,
  over_limit = 8,  ///< a limit other than that on memory
  cancelled = 9,
  run_failed = 10,  ///< a layer cannot take the data or the shapes that a run gave it
};

struct Failure {
  std::string message;  ///< for a person
  ErrorCode code = ErrorCode::other;
};

/// A value, or the reason for its absence. Test it before `*` or `->`.
template <class T = void>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Failure failure) : code_(failure.code), error_(std::move(failure.message)) {}

  explicit operator bool() const { return value_.has_value(); }
  /// Empty on success.
  [[nodiscard]] const std::string& error() const { return error_; }
  [[nodiscard]] ErrorCode code() const { return code_; }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): the caller checks
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<T> value_;
  ErrorCode code_ = ErrorCode::none;
  std::string error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Failure failure) : failed_(true), code_(failure.code), error_(std::move(failure.message)) {}

  explicit operator bool() const { return !failed_; }
  [[nodiscard]] const std::string& error() const { return error_; }
  [[nodiscard]] ErrorCode code() const { return code_; }

 private:
  bool failed_ = false;
  ErrorCode code_ = ErrorCode::none;
  std::string error_;
};

}  // namespace tilefold
