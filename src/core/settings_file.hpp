// The form of the library's own text files: "tilefold KIND VERSION", lines of "name: value", and "end".
#pragma once

#include <string>
#include <string_view>

#include "core/function_ref.hpp"

namespace tilefold {

struct SettingsFormat {
  std::string_view kind;
  int version;  ///< the one that is written. Earlier ones, from 1, are read too
};

/// Calls `take(name, value)` on each line, which returns what is wrong with it, or nothing. Returns the
/// file's version. Throws an `Error` that names the file.
int read_settings(const std::string& path, SettingsFormat format,
                  FunctionRef<std::string_view(std::string_view name, std::string_view value)> take);

void write_settings(const std::string& path, SettingsFormat format, std::string_view lines);

}  // namespace tilefold
