// What the user sees: progress on standard error, and a summary on standard output.
#pragma once

#include <cstddef>
#include <string>

#include "survey/results.hpp"

namespace tilefold::bench {

/// A bar on a terminal, and elsewhere a line for each pass.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(double fraction, std::size_t pass, const std::string& title);

 private:
  bool is_terminal_;
  std::size_t passes_shown_ = 0;
};

void print_summary(const Results& results);

}  // namespace tilefold::bench
