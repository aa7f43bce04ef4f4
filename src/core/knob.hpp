#pragma once
#include <cstdlib>
#define KNOB(name, value)                               \
  ([&]() -> long {                                      \
    static const char* text = std::getenv(#name);       \
    static const long set = text ? std::atol(text) : 0; \
    return text ? set : static_cast<long>(value);       \
  }())
