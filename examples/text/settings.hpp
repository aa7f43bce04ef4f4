// The flags that the text examples share.
#pragma once

#include <string>
#include <string_view>

#include <tilefold/generator.hpp>

struct Settings {
  int tokens = 0;
  tilefold::GeneratorOptions options{};
};

inline constexpr const char* flags_usage =
    "  --tokens N            the most tokens to write at a time\n"
    "  --top-k K             1 takes the likeliest token, and 0 sets no limit\n"
    "  --top-p P             above 0, and at most 1\n"
    "  --temperature T       above 0\n"
    "  --repetition-penalty R\n"
    "  --seed S\n"
    "  --context N           the most tokens to remember\n"
    "  --threads N\n";

/// False for an unknown flag, or a value that does not suit it.
bool read_flag(Settings& settings, std::string_view flag, const std::string& value);
