#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/platform.hpp"

namespace tilefold {

/// The bytes that a model or a tensor is read from.
struct OnnxSource {
  std::string name;  ///< for messages
  std::string path;  ///< beside which external data is looked for; empty to open no file
  FileContents file;

  struct External {
    FileContents contents{};
    /// For a file that is too large to map whole on every system. It then has no `contents`.
    std::string large_path{};
    bool is_used = false;
  };
  /// By the location that the model names. Reading adds the files that it opens.
  std::map<std::string, External, std::less<>> external{};
};

}  // namespace tilefold
