#include "job.hpp"

#include "error.hpp"
#include "input/inputs.hpp"
#include "output/text.hpp"

namespace tilefold::cli {

Job::Job(const Arguments& arguments)
    : arguments_(arguments),
      model_(unwrap(Model::load(arguments.model))),
      inputs_(shaped_inputs(model_, arguments.shapes)) {}

void Job::require_support() const {
  if (model_.unsupported().empty()) return;
  fail(quote(arguments_.model) + " has unsupported operators:\n  " + join(model_.unsupported(), "\n  "));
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
