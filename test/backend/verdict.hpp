// Runs one of ONNX's backend tests, at its own tolerances.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tilefold::test {

enum class Outcome : std::uint8_t { passed, refused, wrong, crashed };

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string finding{};  ///< one line: the error, or how the answer differs
};

/// In a process of its own, so that a crash or a hang is one test's verdict.
Verdict run_isolated(const std::filesystem::path& folder);

}  // namespace tilefold::test
