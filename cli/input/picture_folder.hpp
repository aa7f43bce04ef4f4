#pragma once

#include <string>
#include <vector>

namespace tilefold::cli {

/// The names of a folder's PNG and JPEG files, but for hidden ones, in natural order: "9.png" comes before
/// "10.png".
std::vector<std::string> list_pictures(const std::string& folder);

}  // namespace tilefold::cli
