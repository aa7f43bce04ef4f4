// How the text examples give up, in a build with exceptions or without.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <tilefold/result.hpp>

/// Throws a `std::runtime_error`. Without exceptions, it prints the reason and ends the program.
[[noreturn]] inline void fail(const std::string& reason) {
#ifdef __cpp_exceptions
  throw std::runtime_error(reason);
#else
  std::fprintf(stderr, "%s\n", reason.c_str());
  std::exit(1);
#endif
}

template <class T>
T checked(tilefold::Result<T> result) {
  if (!result) fail(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

/// The exit status that `program` returns, or 1 if it fails.
template <class Program>
int status_of(Program program) {
#ifdef __cpp_exceptions
  try {
    return program();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
#else
  return program();
#endif
}
