#pragma once

#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tilefold::cli {

bool path_exists(const std::string& path);
/// For reading. Refuses a device, which may never end.
std::shared_ptr<std::FILE> open_file(const std::string& path);
std::string read_file(const std::string& path);
/// The names of a folder's entries, in no order.
std::vector<std::string> list_folder(const std::string& path);

struct NewFile {
  std::string name;
  std::string header;
  std::span<const std::byte> data{};  ///< follows the header; borrowed, as it may be large
};

/// Creates the folder if need be. No file appears, or is replaced, until all have been written in full.
void write_files(const std::string& folder, const std::vector<NewFile>& files);

}  // namespace tilefold::cli
