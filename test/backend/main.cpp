// Runs the ONNX project's backend tests.
//
//   backend_test EXCUSES FOLDER...
//
// A folder is a test, or a group of them. The run fails unless the tests that do not pass are exactly those
// that the file of excuses lists: see excuses.hpp. TILEFOLD_UPDATE_EXCUSES=1 first brings that file up to
// date.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "backend/excuses.hpp"
#include "core/error.hpp"

namespace tilefold::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> tests_in(const fs::path& given) {
  require(fs::is_directory(given), "the suite ", given.string(), " is missing");
  const fs::path folder = fs::canonical(given);
  if (fs::exists(folder / "model.onnx")) return {folder};
  std::vector<fs::path> tests;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (fs::exists(entry.path() / "model.onnx")) tests.push_back(entry.path());
  }
  require(!tests.empty(), "the suite ", given.string(), " holds no test");
  return tests;
}

bool run_all(std::span<char*> arguments) {
  require(arguments.size() >= 2, "usage: backend_test EXCUSES FOLDER...");
  Excuses excuses(arguments[0]);
  Verdicts verdicts;
  for (const char* folder : arguments.subspan(1)) {
    for (const fs::path& test : tests_in(folder)) {
      verdicts[(test.parent_path().filename() / test.filename()).string()] = run_isolated(test);
    }
  }
  if (std::getenv("TILEFOLD_UPDATE_EXCUSES") != nullptr) excuses.update(verdicts);

  const std::vector<std::string> objections = excuses.objections(verdicts);
  for (const std::string& line : objections) std::printf("%s\n", line.c_str());
  const auto passes = std::ranges::count_if(
      verdicts, [](const auto& entry) { return entry.second.outcome == Outcome::passed; });
  std::printf("%td of %zu tests pass\n", passes, verdicts.size());
  return objections.empty();
}

}  // namespace
}  // namespace tilefold::test

int main(int argc, char** argv) {
  try {
    return tilefold::test::run_all({argv + 1, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 2;
  }
}
