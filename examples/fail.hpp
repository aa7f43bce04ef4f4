// How the text generator gives up, in a build with exceptions or without.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

/// Throws a `std::runtime_error`. Without exceptions, it prints the reason and ends the program.
[[noreturn]] inline void fail(const std::string& reason) {
#ifdef __cpp_exceptions
  throw std::runtime_error(reason);
#else
  std::fprintf(stderr, "%s\n", reason.c_str());
  std::exit(1);
#endif
}
