#pragma once

#include <string>
#include <variant>
#include <vector>

#include "arguments.hpp"

namespace tilefold::bench {

struct SurveySettings {
  std::vector<std::string> models;
  std::vector<cli::NamedShape> shapes;
  std::string output;
  std::string label;
  double seconds = 300;
  bool is_short = false;
  int threads = 0;
  std::string isa;
  std::vector<std::string> only;  ///< empty for every part
  std::string sysfs = "/sys";
};

/// The settings, or the exit status if there is nothing more to do.
std::variant<SurveySettings, int> parse_settings(int argc, const char* const* argv);

}  // namespace tilefold::bench
