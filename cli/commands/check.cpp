#include <algorithm>
#include <cstdio>

#include <tilefold/model.hpp>

#include "commands/commands.hpp"
#include "commands/compare.hpp"
#include "commands/layer_check.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/test_data.hpp"
#include "job.hpp"
#include "output/text.hpp"
#include "reuse_warnings.hpp"

namespace tilefold::cli {
namespace {

constexpr double float_tolerance = 1e-3;
constexpr double quantized_tolerance = 1e-2;
constexpr double float16_tolerance = 2e-2;

/// By the coarsest arithmetic that the model shows.
double default_tolerance(const Model& model, const Plan& plan) {
  if (const std::size_t roundings = model.dynamic_quantizations(); roundings > 0) {
    // One scale for a whole tensor rounds more coarsely than accuracy_level 4's scale for each block.
    const double most = model.operators().contains("DynamicQuantizeLinear") ? 0.15 : 0.06;
    return std::min(quantized_tolerance * static_cast<double>(roundings), most);
  }
  const auto is_quantized = [](const LayerInfo& layer) {
    const auto has = [&](const char* part) { return layer.op.find(part) != std::string::npos; };
    return has("QuantizeLinear") || has("QLinear") || has("Integer");
  };
  const auto is_short = [](const ValueInfo& value) {
    return value.type == DataType::float16 || value.type == DataType::bfloat16;
  };
  if (std::ranges::any_of(plan.layers(), is_quantized)) return quantized_tolerance;
  return std::ranges::any_of(plan.inputs(), is_short) || std::ranges::any_of(plan.outputs(), is_short)
             ? 5e-3
             : float_tolerance;
}

/// Prints the findings on one folder, and keeps the first bad one.
class FolderCheck {
 public:
  FolderCheck(const std::string& folder, const Arguments& arguments)
      : folder_(folder), arguments_(arguments) {
    print_line(printable(folder));
    attempt("", [&] {
      const auto sets = list_test_sets(folder);
      const Model model = unwrap(Model::load(folder + "/model.onnx", arguments.loading));
      require_support(model, folder + "/model.onnx");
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

  /// The model as one set's inputs need it. Its sessions plan again by themselves for a set of other shapes.
  struct Runner {
    std::vector<std::string> overridden;
    Model model;
    std::optional<Session> session{};
    std::optional<LayerCheck> layers{};
  };

  Runner& runner_for(const Model& stored, const std::vector<std::string>& overridden) {
    if (runner_ && runner_->overridden == overridden) return *runner_;
    const Model model =
        overridden.empty() ? stored
                           : unwrap(Model::load(folder_ + "/model.onnx", {.limits = arguments_.loading.limits,
                                                                          .overridden = overridden}));
    return runner_.emplace(Runner{overridden, model});
  }

  void check_set(const Model& stored, const std::string& set) {
    const std::string path = folder_ + "/" + set;
    auto& [overridden, model, session, layers] = runner_for(stored, overridden_by(path, stored));
    const auto inputs = read_test_tensors(path, "input", model.inputs());
    const auto expected = read_test_tensors(path, "output", model.outputs());
    Options options = arguments_.options;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      options.shapes[model.inputs()[i].name] = inputs[i].shape();
    if (!session) {
      session = unwrap(unwrap(model.plan(options)).session());
      warn_of_precision(options, session->plan());
      if (const auto picture = std::ranges::find_if(inputs, may_be_picture); picture != inputs.end())
        warn_of_implausible_noise(options.reuse, *picture);
    }

    const auto actual = unwrap(session->run(inputs));
    const double least =
        session->plan().precision() == Precision::float16 ? float16_tolerance : float_tolerance;
    const double tolerance =
        arguments_.tolerance.value_or(std::max(least, default_tolerance(model, session->plan())));
    bool spreads = false;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Verdict verdict = compare(actual[i], expected[i], tolerance);
      note(verdict.passed, set + ", " + quote(model.outputs()[i].name) + ": " + verdict.detail);
      spreads |= !verdict.passed || verdict.error > float_tolerance;
    }
    if (const std::size_t roundings = model.dynamic_quantizations(); spreads && roundings > 0) {
      remark("Rounding spreads in this model: it has " + counted(roundings, "layer") +
             " with dynamic quantization or accuracy_level 4.");
      remark(
          "Each may round its input to 8 bits, where a last-bit difference between runtimes becomes a whole "
          "step.");
    }
    if (!arguments_.layers) return;
    if (!layers) layers.emplace(model, options);
    const auto [sentence, overflows] = layers->run(inputs, arguments_.tolerance.value_or(least));
    overflows ? note(false, set + ": " + sentence) : remark(set + ": " + sentence);
  }

  static void remark(const std::string& text) { print_line("  note  " + printable(text)); }

  const std::string& folder_;
  const Arguments& arguments_;
  std::optional<Runner> runner_;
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
