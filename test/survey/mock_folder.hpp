#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

namespace tilefold::bench {

/// A temporary folder, which may stand for /sys.
class MockFolder {
 public:
  MockFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
  }
  MockFolder(const MockFolder&) = delete;
  MockFolder& operator=(const MockFolder&) = delete;
  ~MockFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Each file gets one line. A reader sees the old one or the new one, as in /sys.
  void write(const std::string& folder,
             std::initializer_list<std::pair<std::string, std::string>> files) const {
    const std::string place = path_ + '/' + folder + '/';
    std::filesystem::create_directories(place);
    for (const auto& [name, line] : files) {
      std::ofstream(path_ + "/draft") << line << '\n';
      std::filesystem::rename(path_ + "/draft", place + name);
    }
  }

 private:
  // In memory, as a disk may stall.
  std::string path_ =
      std::string(std::filesystem::exists("/dev/shm") ? "/dev/shm" : "/tmp") + "/survey-XXXXXX";
};

}  // namespace tilefold::bench
