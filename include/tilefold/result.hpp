#pragma once

#include <optional>
#include <string>
#include <utility>

namespace tilefold {

/// Why a call failed, in words for a person.
struct Failure {
  std::string message;
};

/// A value, or the reason for its absence. Test it before `*` or `->`.
template <class T = void>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Failure failure) : error_(std::move(failure.message)) {}

  explicit operator bool() const { return value_.has_value(); }
  /// Empty on success.
  [[nodiscard]] const std::string& error() const { return error_; }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): the caller checks
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<T> value_;
  std::string error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Failure failure) : failed_(true), error_(std::move(failure.message)) {}

  explicit operator bool() const { return !failed_; }
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  bool failed_ = false;
  std::string error_;
};

}  // namespace tilefold
