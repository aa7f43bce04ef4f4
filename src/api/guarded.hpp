#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <tilefold/result.hpp>

#include "core/error.hpp"

namespace tilefold {

/// Its message is short enough to need no allocation.
inline Failure out_of_memory() { return {"out of memory", ErrorCode::out_of_memory}; }

/// Describes the exception that is being handled. `otherwise` is for an `Error` that has no code of its own.
Failure current_failure(ErrorCode otherwise);

/// Runs the body of a public function, and turns whatever it throws into a failure.
template <class Body>
auto guarded(ErrorCode otherwise, const Body& body) -> Result<decltype(body())> {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return {};
    } else {
      return body();
    }
  } catch (const std::exception&) {
    return current_failure(otherwise);
  }
}

template <class Body>
auto guarded(const Body& body) {
  return guarded(ErrorCode::invalid_argument, body);
}

/// The reverse: throws the failure of a public function.
template <class T>
T unwrap(Result<T> result) {
  if (!result) fail(result.code(), result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace tilefold
