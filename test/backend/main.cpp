// Runs the ONNX project's backend tests at their own tolerances, each in its own process.
//
//   backend_test LIST FOLDER...
//
// A folder is a test, or a group of them. Prints a line for each test that does not pass, and fails unless
// the list expects all of those: see expected.txt.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include <tilefold/model.hpp>

#include "ops/engines/combine.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold::test {
namespace {

namespace fs = std::filesystem;

/// A test's exit status. It starts past those that a sanitizer or the C library may give.
enum Outcome : std::uint8_t { passed = 100, refused, faulty, wrong, failed, crashed };
constexpr const char* outcome_names[] = {"passed", "refused", "faulty", "wrong", "failed", "crashed"};

/// An outcome, and part of "test: finding".
using Expectations = std::vector<std::pair<Outcome, std::string>>;

template <class T>
T unwrap(Result<T> result) {
  if (!result) throw Error(result.error());
  return *std::move(result);
}

std::vector<Tensor> read_tensors(const fs::path& folder, const char* kind) {
  std::vector<Tensor> tensors;
  for (fs::path file; fs::exists(file = folder / concat(kind, "_", tensors.size(), ".pb"));) {
    tensors.push_back(unwrap(load_onnx_tensor(file)));
  }
  return tensors;
}

/// NumPy's `assert_allclose`, as the tests call it, except that integers must be equal. Empty if they agree.
std::string difference(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return concat(actual.type(), " ", actual.shape(), " instead of ", expected.type(), " ", expected.shape());
  }
  if (!is_floating(expected.type())) {
    return std::ranges::equal(actual.bytes(), expected.bytes()) ? "" : "the integers differ";
  }
  const std::vector<double> a = elements_of<double>(actual);
  const std::vector<double> b = elements_of<double>(expected);
  std::size_t count = 0;
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool close = std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= 1e-7 + 1e-3 * std::abs(b[i]);
    if (close || a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    ++count;
    largest = larger(largest, std::abs(a[i] - b[i]));
  }
  char text[80];
  static_cast<void>(std::snprintf(text, sizeof text, "%zu elements differ by up to %.1e", count, largest));
  return count == 0 ? "" : text;
}

std::string first_difference(const fs::path& folder) {
  const Model model = unwrap(Model::load(folder / "model.onnx"));
  for (int index = 0; index == 0 || fs::exists(folder / concat("test_data_set_", index)); ++index) {
    const fs::path set = folder / concat("test_data_set_", index);
    if (!model.unsupported().empty()) unwrap(model.plan());  // before data that may not be tensors
    const std::vector<Tensor> inputs = read_tensors(set, "input");
    Options options;
    for (std::size_t i = 0; i < std::min(inputs.size(), model.inputs().size()); ++i) {
      options.shapes[model.inputs()[i].name] = inputs[i].shape();
    }
    Session session = unwrap(unwrap(model.plan(options)).session());
    const std::span<const Tensor> actual = unwrap(session.run(inputs));
    const std::vector<Tensor> expected = read_tensors(set, "output");
    if (actual.size() != expected.size())
      return concat(actual.size(), " outputs instead of ", expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const std::string found = difference(actual[i], expected[i]);
      if (!found.empty()) return concat("output ", i, ": ", found);
    }
  }
  return "";
}

Outcome report(Outcome outcome, const fs::path& folder, std::string finding, const Expectations& expected) {
  std::ranges::replace(finding, '\n', ' ');
  const std::string line = concat(folder.filename().string(), ": ", finding);
  for (const auto& [excuse, part] : expected) {
    const bool applies = outcome == failed || (outcome == wrong && excuse == faulty);
    if (applies && line.find(part) != std::string::npos) outcome = excuse;
  }
  std::printf("%s %s\n", outcome_names[outcome - passed], line.c_str());
  static_cast<void>(std::fflush(stdout));
  return outcome;
}

Outcome run_test(const fs::path& folder, const Expectations& expected) {
  try {
    const std::string found = first_difference(folder);
    return found.empty() ? passed : report(wrong, folder, found, expected);
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::size_t after_path = message.find("': ");
    return report(failed, folder, message.substr(after_path == std::string::npos ? 0 : after_path + 3),
                  expected);
  }
}

Outcome run_isolated(const fs::path& folder, const Expectations& expected) {
  constexpr unsigned seconds_before_a_hang = 300;
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds_before_a_hang);
    _exit(run_test(folder, expected));
  }
  int status = 0;
  if (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)) {
    const int code = WEXITSTATUS(status);
    if (code >= passed && code < crashed) return static_cast<Outcome>(code);
  }
  return report(crashed, folder, concat("wait status ", status), expected);
}

Expectations read_expectations(const std::string& path) {
  std::ifstream file(path);
  require(file.is_open(), "cannot read ", path);
  Expectations expected;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const Outcome outcome = line.starts_with("faulty ") ? faulty : refused;
    const std::string prefix = concat(outcome_names[outcome - passed], " ");
    require(line.starts_with(prefix) && line != prefix, path, " has the bad line ", quote(line));
    expected.emplace_back(outcome, line.substr(prefix.size()));
  }
  return expected;
}

std::vector<fs::path> tests_in(const fs::path& folder) {
  if (fs::exists(folder / "model.onnx")) return {folder};
  std::vector<fs::path> tests;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (fs::exists(entry.path() / "model.onnx")) tests.push_back(entry.path());
  }
  require(!tests.empty(), folder.string(), " holds no test");
  std::ranges::sort(tests);
  return tests;
}

bool run_all(std::span<char*> arguments) {
  require(arguments.size() >= 2, "usage: backend_test LIST FOLDER...");
  const Expectations expected = read_expectations(arguments[0]);
  std::map<Outcome, int> counts;
  for (const char* folder : arguments.subspan(1)) {
    for (const fs::path& test : tests_in(folder)) ++counts[run_isolated(test, expected)];
  }
  for (const Outcome outcome : {passed, refused, faulty, wrong, failed, crashed}) {
    std::printf("%d %s%s", counts[outcome], outcome_names[outcome - passed],
                outcome == crashed ? "\n" : ", ");
  }
  return counts[wrong] + counts[failed] + counts[crashed] == 0;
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
