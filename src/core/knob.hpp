#pragma once
#include <cstring>
inline long knob_values[256];
constexpr int knob_slot(const char* s) { int h = 0; while (*s && *s != '=') h = (h * 31 + *s++) % 251; return h; }
#define KNOB(name, usual) (knob_values[std::integral_constant<int, knob_slot(#name)>::value] ? knob_values[std::integral_constant<int, knob_slot(#name)>::value] - 1 : static_cast<long>(usual))
