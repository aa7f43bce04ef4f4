#include "survey/destination.hpp"

#include <unistd.h>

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

/// Ctrl-C is ignored meanwhile, as it would leave a temporary file behind.
void write_whole(const fs::path& path, const std::string& contents, bool as_trial) {
  const auto handler = std::signal(SIGINT, SIG_IGN);
  cli::write_files(path.has_parent_path() ? path.parent_path() : ".", {{path.filename(), contents}});
  if (as_trial) fs::remove(path);
  std::signal(SIGINT, handler);
}

}  // namespace

Destination::Destination(const SurveySettings& settings, const std::string& stamp)
    : given_(settings.output), stem_("survey-" + stamp) {
  const fs::path path = given_.empty() ? stem_ + ".json" : given_;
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
  write_whole(path.string() + ".trial" + std::to_string(getpid()), "\n", true);
}

std::string Destination::write(const std::string& contents) const {
  std::string path = given_.empty() ? stem_ + ".json" : given_;
  for (int number = 2; given_.empty() && cli::path_exists(path); ++number)
    path = stem_ + '-' + std::to_string(number) + ".json";
  write_whole(path, contents, false);
  return path;
}

}  // namespace tilefold::bench
