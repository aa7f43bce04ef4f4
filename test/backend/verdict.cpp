#include "backend/verdict.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <fstream>

#include <tilefold/model.hpp>

#include "ops/engines/combine.hpp"
#include "ops/engines/staging.hpp"
#include "support/operator_log.hpp"

namespace tilefold::test {
namespace {

namespace fs = std::filesystem;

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

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// Generated tests state theirs. Debian's all have the default.
Tolerance read_tolerance(const fs::path& folder) {
  Tolerance tolerance;
  if (std::ifstream file(folder / "tolerance.txt"); file.is_open()) {
    require(!(file >> tolerance.relative >> tolerance.absolute).fail(),
            "tolerance.txt must hold two numbers");
  }
  return tolerance;
}

/// NumPy's `assert_allclose`, as the tests call it, except that integers must be equal. Empty if they agree.
std::string difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return concat(actual.type(), " ", actual.shape(), " instead of ", expected.type(), " ", expected.shape());
  }
  if (!is_floating(expected.type())) {
    return std::ranges::equal(actual.bytes(), expected.bytes()) ? "" : "the integers differ";
  }
  // ONNX's own runner allows bfloat16 two units in its last place.
  if (expected.type() == DataType::bfloat16) tolerance.relative = std::max(tolerance.relative, 0x1p-6);
  const std::vector<double> a = elements_of<double>(actual);
  const std::vector<double> b = elements_of<double>(expected);
  std::size_t count = 0;
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool close = std::isfinite(b[i]) &&
                       std::abs(a[i] - b[i]) <= tolerance.absolute + tolerance.relative * std::abs(b[i]);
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
      const std::string found = difference(actual[i], expected[i], read_tolerance(folder));
      if (!found.empty()) return concat("output ", i, ": ", found);
    }
  }
  return "";
}

Verdict run_here(const fs::path& folder) {
  try {
    std::string found = first_difference(folder);
    if (!found.empty()) return {Outcome::wrong, std::move(found)};
    log_operators([&] { return read_onnx_model(folder / "model.onnx"); });
    return {};
  } catch (const Error& error) {
    // The path differs between machines, so an excuse cannot quote it.
    const std::string message = error.what();
    const std::size_t after_path = message.find("': ");
    return {Outcome::refused, message.substr(after_path == std::string::npos ? 0 : after_path + 3)};
  }
}

}  // namespace

Verdict run_isolated(const fs::path& folder) {
  constexpr unsigned seconds_before_a_hang = 300;
  constexpr int first_status = 100;  // past those that a sanitizer or the C library may give
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0, "cannot make a pipe");
  const pid_t child = fork();
  require(child >= 0, "cannot start a process");
  if (child == 0) {
    alarm(seconds_before_a_hang);
    // It must never return into the parent's loop, even by an exception.
    [&]() noexcept {
      const auto [outcome, finding] = run_here(folder);
      const bool sent = write(ends[1], finding.data(), finding.size()) >= 0;
      _exit(sent ? first_status + static_cast<int>(outcome) : 1);
    }();
  }
  close(ends[1]);
  std::string finding;
  std::array<char, 256> part{};
  for (ssize_t size = 0; (size = read(ends[0], part.data(), part.size())) > 0;) {
    finding.append(part.data(), static_cast<std::size_t>(size));
  }
  close(ends[0]);
  std::ranges::replace(finding, '\n', ' ');

  int status = 0;
  if (waitpid(child, &status, 0) == child && WIFEXITED(status)) {
    const int code = WEXITSTATUS(status) - first_status;
    if (code >= 0 && code < static_cast<int>(Outcome::crashed)) return {static_cast<Outcome>(code), finding};
  }
  return {Outcome::crashed, concat("wait status ", status)};
}

}  // namespace tilefold::test
