// The small files of /sys and /proc. Any may be missing, or need root, so nothing here throws.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilefold::bench {

/// Without blanks at either end. Empty if it cannot be read.
std::string read_text(const std::string& path);
std::optional<double> read_number(const std::string& path);

/// The paths in a folder whose names begin and end so, in order.
std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix = {},
                                    std::string_view suffix = {});
/// What follows the last slash.
std::string last_name(const std::string& path);

}  // namespace tilefold::bench
