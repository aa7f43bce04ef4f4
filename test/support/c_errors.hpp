#pragma once

#include <string>

#include <tilefold/tilefold.h>

namespace tilefold::test {

/// Frees the error; empty if there is none.
inline std::string message_of(tilefold_error* error) {
  std::string text = tilefold_error_message(error);
  tilefold_error_free(error);
  return text;
}

}  // namespace tilefold::test
