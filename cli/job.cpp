#include "job.hpp"

#include <algorithm>

#include "error.hpp"
#include "input/inputs.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// An input that has a stored value is overridden by naming it. Only a loaded model can tell which have one.
Model load(const Arguments& arguments) {
  Model model = unwrap(Model::load(arguments.model));
  LoadOptions options;
  for (const ValueInfo& input : model.overridable()) {
    const auto names_it = [&](const std::string& given) { return given.starts_with(input.name + "="); };
    if (std::ranges::any_of(arguments.inputs, names_it) ||
        std::ranges::count(arguments.shapes, std::optional(input.name), &NamedShape::name) > 0)
      options.overridden.push_back(input.name);
  }
  return options.overridden.empty() ? model : unwrap(Model::load(arguments.model, options));
}

}  // namespace

Job::Job(const Arguments& arguments)
    : arguments_(arguments), model_(load(arguments)), inputs_(shaped_inputs(model_, arguments.shapes)) {}

void require_support(const Model& model, const std::string& path) {
  if (model.unsupported().empty()) return;
  fail(quote(path) + " has unsupported operators:\n  " + join(model.unsupported(), "\n  "));
}

Plan Job::plan(const std::vector<std::optional<Tensor>>& tensors) {
  Options options = arguments_.options;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const ValueInfo& declared = model_.inputs()[i];
    if (i < tensors.size() && tensors[i]) {
      options.shapes[declared.name] = tensors[i]->shape();
    } else if (inputs_[i].shape != declared.shape || inputs_[i].has_shape != declared.has_shape) {
      options.shapes[declared.name] = inputs_[i].shape;
    }
  }
  const Stopwatch planning;
  Plan plan = unwrap(model_.plan(options));
  load_ms_ += planning.ms();
  if (arguments_.save_tuning) unwrap(plan.save_tuning(*arguments_.save_tuning));
  return plan;
}

}  // namespace tilefold::cli
