// A command that cannot go on throws; `main` prints the message and exits with status 1.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <tilefold/result.hpp>

namespace tilefold::cli {

[[noreturn]] inline void fail(const std::string& message) { throw std::runtime_error(message); }

template <class T>
T unwrap(Result<T>&& result) {
  if (!result) fail(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace tilefold::cli
