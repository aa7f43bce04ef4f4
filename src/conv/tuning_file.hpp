#pragma once

#include <map>
#include <string>

namespace tilefold {

/// Algorithm names, by a description of the layer and the ISA.
using ConvChoices = std::map<std::string, std::string>;

/// Both throw an `Error` that names the file.
ConvChoices read_tuning_file(const std::string& path);
void write_tuning_file(const std::string& path, const ConvChoices& choices);

}  // namespace tilefold
