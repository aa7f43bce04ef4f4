#include "job.hpp"

#include <algorithm>

#include <tilefold/cpu.hpp>

#include "error.hpp"
#include "input/elements.hpp"
#include "input/inputs.hpp"
#include "output/text.hpp"
#include "reuse_warnings.hpp"

namespace tilefold::cli {
namespace {

/// An input that has a stored value is overridden by naming it. Only a loaded model can tell which have one.
Model load(const Arguments& arguments) {
  Model model = unwrap(Model::load(arguments.model, arguments.loading));
  LoadOptions options = arguments.loading;
  for (const ValueInfo& input : model.overridable()) {
    const auto names_it = [&](const std::string& given) { return given.starts_with(input.name + "="); };
    if (std::ranges::any_of(arguments.inputs, names_it) ||
        std::ranges::count(arguments.shapes, std::optional(input.name), &NamedShape::name) > 0)
      options.overridden.push_back(input.name);
  }
  return options.overridden.empty() ? model : unwrap(Model::load(arguments.model, options));
}

/// Whether `--shape NAME=SIZE` is for a free axis. An input of the same name comes first.
bool names_axis(const NamedShape& given, const Model& model) {
  const auto has_axis = [&](const ValueInfo& input) {
    return std::ranges::count(input.axis_names, given.name) > 0;
  };
  return given.name && !given.name->empty() &&
         std::ranges::count(model.inputs(), *given.name, &ValueInfo::name) == 0 &&
         std::ranges::any_of(model.inputs(), has_axis);
}

}  // namespace

Job::Job(const Arguments& arguments) : arguments_(arguments), model_(load(arguments)) {
  std::vector<NamedShape> whole;
  for (const NamedShape& given : arguments.shapes) {
    if (!names_axis(given, model_)) {
      whole.push_back(given);
      continue;
    }
    const std::string name = given.name.value_or("");
    if (given.shape.size() != 1)
      fail("the axis " + quote(name) + " takes one size, not " + to_string(given.shape));
    if (!axes_.emplace(name, given.shape[0]).second)
      fail("the axis " + quote(name) + " has more than one --shape");
  }
  inputs_ = shaped_inputs(model_, whole);
  for (ValueInfo& input : inputs_) {
    for (std::size_t axis = 0; axis < std::min(input.shape.size(), input.axis_names.size()); ++axis) {
      const auto size = axes_.find(input.axis_names[axis]);
      if (input.shape[axis] == -1 && size != axes_.end()) input.shape[axis] = size->second;
    }
  }
}

void require_support(const Model& model, const std::string& path) {
  if (model.unsupported().empty()) return;
  fail(quote(path) + " has unsupported operators:\n  " + join(model.unsupported(), "\n  "));
}

void warn_of_precision(const Options& options, const Plan& plan) {
  if (options.precision != Precision::float16 || plan.precision() == Precision::float16) return;
  std::string reason = "none of its convolutions and products may take float16";
  if (!unwrap(cpu_info()).float16 || plan.isa() == "scalar")
    reason = "these kernels have no float16 arithmetic, which needs Arm's FP16 or RISC-V's Zvfh";
  if (options.reuse.mode != ReuseMode::off) reason = "reuse does not work in float16";
  if (options.gemm == GemmProvider::blis) reason = "BLIS does not work in float16";
  if (!options.optimize) reason = "--no-optimize leaves out float16";
  warn("the plan uses float32 (" + plan.isa() + "): " + reason);
}

Options Job::options(const std::vector<std::optional<Tensor>>& tensors) const {
  Options options = arguments_.options;
  options.axes = axes_;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const ValueInfo& declared = model_.inputs()[i];
    if (i < tensors.size() && tensors[i]) {
      options.shapes[declared.name] = tensors[i]->shape();
    } else if (std::ranges::count(inputs_[i].shape, -1) == 0 &&
               (inputs_[i].shape != declared.shape || inputs_[i].has_shape != declared.has_shape)) {
      options.shapes[declared.name] = inputs_[i].shape;
    }
  }
  return options;
}

Plan Job::plan(const std::vector<std::optional<Tensor>>& tensors) {
  const Stopwatch planning;
  Plan plan = unwrap(model_.plan(options(tensors)));
  load_ms_ += planning.ms();
  warn_of_precision(arguments_.options, plan);
  const auto picture =
      std::ranges::find_if(tensors, [](const auto& given) { return given && may_be_picture(*given); });
  if (picture != tensors.end()) warn_of_implausible_noise(arguments_.options.reuse, **picture);
  if (arguments_.save_tuning) unwrap(plan.save_tuning(*arguments_.save_tuning));
  return plan;
}

}  // namespace tilefold::cli
