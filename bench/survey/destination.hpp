#pragma once

#include <string>

#include "survey/settings.hpp"

namespace tilefold::bench {

/// Where the survey's file goes.
class Destination {
 public:
  /// Throws if nothing can be written there. Without `--output`, the name has the `stamp`.
  Destination(const SurveySettings& settings, const std::string& stamp);

  /// Writes the file whole or not at all, and returns its path. Only `--output` replaces a file.
  [[nodiscard]] std::string write(const std::string& contents) const;

 private:
  std::string path_;
  bool may_replace_;
};

}  // namespace tilefold::bench
