#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tilefold::cli {

/// Reads one name a line, for exactly `classes` classes: a list that is off by one would misname them all.
std::vector<std::string> read_labels(const std::string& path, std::size_t classes);

}  // namespace tilefold::cli
