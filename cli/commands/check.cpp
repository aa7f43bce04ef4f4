#include <algorithm>
#include <cstdio>

#include <tilefold/model.hpp>

#include "commands/commands.hpp"
#include "commands/compare.hpp"
#include "error.hpp"
#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// The names in a folder that are a prefix, a number and a suffix, in the numbers' order.
std::vector<std::string> numbered(const std::string& folder, std::string_view prefix,
                                  std::string_view suffix) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](std::string_view name) {
    if (!name.starts_with(prefix)) return true;
    name.remove_prefix(prefix.size());
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    return digits == 0 || name.substr(digits) != suffix;
  });
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return names;
}

/// `kind` is "input" or "output".
std::vector<Tensor> read_tensors(const std::string& folder, const std::string& kind, std::size_t count) {
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < count; ++i) {
    tensors.push_back(unwrap(load_onnx_tensor(formatted("%s/%s_%zu.pb", folder.c_str(), kind.c_str(), i))));
  }
  const std::size_t files = numbered(folder, kind + "_", ".pb").size();
  if (files != count)
    fail(quote(folder) + " has " + counted(files, kind) + ", but the model has " + counted(count, kind));
  return tensors;
}

/// By the coarsest arithmetic that the plan shows.
double default_tolerance(const Plan& plan) {
  const auto is_quantized = [](const LayerInfo& layer) {
    const auto has = [&](const char* part) { return layer.op.find(part) != std::string::npos; };
    return has("QuantizeLinear") || has("QLinear") || has("Integer");
  };
  const auto is_short = [](const ValueInfo& value) {
    return value.type == DataType::float16 || value.type == DataType::bfloat16;
  };
  if (std::ranges::any_of(plan.layers(), is_quantized)) return 1e-2;
  return std::ranges::any_of(plan.inputs(), is_short) || std::ranges::any_of(plan.outputs(), is_short) ? 5e-3
                                                                                                       : 1e-3;
}

/// Prints the findings on one folder, and keeps the first bad one.
class FolderCheck {
 public:
  FolderCheck(const std::string& folder, const Arguments& arguments)
      : folder_(folder), arguments_(arguments) {
    print_line(printable(folder));
    attempt("", [&] {
      const auto sets = numbered(folder, "test_data_set_", "");
      const Model model = unwrap(Model::load(folder + "/model.onnx"));
      if (sets.empty()) fail("it has no test_data_set_N folder");
      for (const std::string& set : sets) attempt(set + ": ", [&] { check_set(model, set); });
    });
    std::fflush(stdout);
  }

  [[nodiscard]] const std::optional<std::string>& first_failure() const { return first_failure_; }

 private:
  template <class Action>
  void attempt(const std::string& context, Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      note(false, context + error.what());
    }
  }

  void note(bool passed, const std::string& finding) {
    if (!passed && !first_failure_) first_failure_ = quote(folder_) + ": " + finding;
    const char* margin = passed ? "  ok    " : "  FAIL  ";
    for (const std::string_view line : split(finding, '\n')) {
      print_line(std::exchange(margin, "        ") + printable(line));
    }
  }

  void check_set(const Model& model, const std::string& set) {
    const auto inputs = read_tensors(folder_ + "/" + set, "input", model.inputs().size());
    const auto expected = read_tensors(folder_ + "/" + set, "output", model.outputs().size());
    if (!session_) {  // It plans again by itself if a later set has other shapes.
      Options options = arguments_.options;
      for (std::size_t i = 0; i < inputs.size(); ++i)
        options.shapes[model.inputs()[i].name] = inputs[i].shape();
      session_ = unwrap(unwrap(model.plan(options)).session());
    }
    const auto actual = unwrap(session_->run(inputs));
    const double tolerance = arguments_.tolerance.value_or(default_tolerance(session_->plan()));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Verdict verdict = compare(actual[i], expected[i], tolerance);
      note(verdict.passed, set + ", " + quote(model.outputs()[i].name) + ": " + verdict.detail);
    }
  }

  const std::string& folder_;
  const Arguments& arguments_;
  std::optional<Session> session_;
  std::optional<std::string> first_failure_;
};

}  // namespace

void check(const Arguments& arguments) {
  std::vector<std::string> failures;
  for (const std::string& folder : arguments.folders) {
    if (const auto failure = FolderCheck(folder, arguments).first_failure()) failures.push_back(*failure);
  }
  print_line(
      formatted("%zu passed, %zu failed", arguments.folders.size() - failures.size(), failures.size()));
  if (failures.size() == 1) fail(failures[0]);
  if (!failures.empty()) fail(counted(failures.size(), "folder") + " failed; the first is " + failures[0]);
}

}  // namespace tilefold::cli
