#include "survey/sysfs.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::bench {

std::string read_text(const std::string& path) {
  if (!cli::path_exists(path)) return {};
  try {
    return std::string(cli::trim(cli::read_file(path)));
  } catch (const std::runtime_error&) {
    return {};
  }
}

std::optional<double> read_number(const std::string& path) {
  const std::string text = read_text(path);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != 0 || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix,
                                    std::string_view suffix) {
  std::vector<std::string> paths;
  try {
    for (const std::string& name : cli::list_folder(folder)) {
      if (name.starts_with(prefix) && name.ends_with(suffix)) paths.push_back(folder + '/' + name);
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace tilefold::bench
