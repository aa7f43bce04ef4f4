#include "input/files.hpp"

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <list>
#include <memory>

#include "error.hpp"
#include "input/system.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void cannot(const std::string& verb, const std::string& path, const std::string& reason) {
  fail("cannot " + verb + " " + quote(path) + ": " + reason);
}

/// A file under a temporary name, which is removed unless it is published.
class Draft {
 public:
  explicit Draft(std::string target) : target_(std::move(target)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) std::remove(path_.c_str());
  }

  void write(const NewFile& content) {
    std::error_code ignored;
    if (fs::is_directory(as_path(target_), ignored)) cannot("write", target_, "it is a folder");
    const auto stamp = std::chrono::steady_clock::now().time_since_epoch().count();
    const std::string path = target_ + ".part" + std::to_string(stamp);
    File file(create_new_file(path));
    if (!file) cannot("write", target_, std::strerror(errno));
    path_ = path;
    const auto put = [&](const auto& bytes) {
      return bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size();
    };
    if (!put(content.header) || !put(content.data) || std::fclose(file.release()) != 0) {
      cannot("write", target_, std::strerror(errno));
    }
  }

  void publish() {
    std::error_code error;
    fs::rename(as_path(path_), as_path(target_), error);
    if (error) cannot("write", target_, error.message());
    path_.clear();
  }

 private:
  std::string target_;
  std::string path_;
};

}  // namespace

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(as_path(path), ignored);
}

std::shared_ptr<std::FILE> open_file(const std::string& path) {
  if (is_device(path)) cannot("read", path, "it is a device");
  File file(std::fopen(path.c_str(), "rb"));
  if (!file) cannot("read", path, std::strerror(errno));
  return file;
}

std::string read_file(const std::string& path) {
  const std::shared_ptr<std::FILE> file = open_file(path);
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    content.append(chunk.data(), size);
  }
  if (std::ferror(file.get()) != 0) cannot("read", path, std::strerror(errno));
  return content;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(as_path(path), error))
    names.push_back(as_text(entry.path().filename()));
  if (error) cannot("read the folder", path, error.message());
  return names;
}

void write_files(const std::string& folder, const std::vector<NewFile>& files) {
  std::error_code error;
  fs::create_directories(as_path(folder), error);
  if (error) cannot("create the folder", folder, error.message());
  std::list<Draft> drafts;
  for (const NewFile& file : files)
    drafts.emplace_back(as_text(as_path(folder) / as_path(file.name))).write(file);
  for (Draft& draft : drafts) draft.publish();
}

}  // namespace tilefold::cli
