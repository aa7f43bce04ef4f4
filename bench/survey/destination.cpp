#include "survey/destination.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "error.hpp"
#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::bench {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// Ctrl-C is ignored meanwhile, as it would leave a temporary file behind.
void write_whole(const fs::path& path, const std::string& contents, bool as_trial) {
  const auto handler = std::signal(SIGINT, SIG_IGN);
  cli::write_files(folder_of(path), {{path.filename(), contents}});
  if (as_trial) fs::remove(path);
  std::signal(SIGINT, handler);
}

}  // namespace

Destination::Destination(const SurveySettings& settings, const std::string& stamp)
    : path_(settings.output), may_replace_(!path_.empty()) {
  if (!may_replace_) path_ = "survey-" + stamp + ".json";
  const fs::path path = path_;
  const auto refuse = [&](const std::string& reason) {
    cli::fail("cannot write " + cli::quote(path.string()) + ": " + reason);
  };
  std::error_code unknown;
  if (!path.has_filename() || (fs::exists(path, unknown) && !fs::is_regular_file(path, unknown)))
    refuse("it is a folder or a device");
  for (const std::string& model : settings.models) {
    if (fs::equivalent(model, path, unknown)) refuse("it is one of the models");
  }
  // The file is replaced by renaming, which would destroy a link such as /dev/stdout.
  if (fs::is_symlink(path, unknown)) refuse("it is a link");
  if (fs::exists(path, unknown) && access(path.c_str(), W_OK) != 0) refuse(std::strerror(errno));
  try {
    write_whole(path_ + ".trial" + std::to_string(getpid()), "\n", true);
  } catch (const std::runtime_error& error) {
    // Only its last part is kept, as the user knows nothing of the trial file.
    const std::string message = error.what();
    cli::fail("cannot write in the folder " + cli::quote(folder_of(path).string()) +
              message.substr(std::min(message.rfind(": "), message.size())) +
              ". Name another place with --output");
  }
}

std::string Destination::write(const std::string& contents) const {
  std::string path = path_;
  for (int number = 2; !may_replace_ && cli::path_exists(path); ++number)
    path = fs::path(path_).stem().string() + '-' + std::to_string(number) + ".json";
  write_whole(path, contents, false);
  return path;
}

}  // namespace tilefold::bench
