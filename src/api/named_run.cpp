#include "api/named_run.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace tilefold {
namespace {

std::size_t index_of(std::span<const Port> ports, std::string_view name, const char* kind) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return static_cast<std::size_t>(found - ports.begin());
  std::string names;
  for (const Port& port : ports) names += concat(names.empty() ? "" : ", ", quote(port.name));
  fail(ErrorCode::invalid_argument, "the model has no ", kind, " ", quote(name), ", only ", names);
}

/// Holds on to no owner, as a list that outlasts the run must not keep the bytes alive.
void refer(Tensor& view, const Tensor& tensor) {
  view = tensor;
  view.point_at(tensor.bytes());
}

}  // namespace

std::span<const Tensor> NamedRun::order_inputs(std::span<const Port> ports,
                                               std::span<const NamedInput> inputs) {
  inputs_.resize(ports.size());
  for (const NamedInput& input : inputs) refer(inputs_[index_of(ports, input.name, "input")], input.tensor);
  for (const Port& port : ports) {
    const auto count = std::ranges::count(inputs, port.name, &NamedInput::name);
    if (count != 1)
      fail(ErrorCode::invalid_argument, "input ", quote(port.name),
           count == 0 ? " is missing" : " is given twice");
  }
  return inputs_;
}

void NamedRun::choose_outputs(std::span<const Port> ports, std::span<const std::string_view> names) {
  chosen_.clear();
  for (const std::string_view name : names) chosen_.push_back(index_of(ports, name, "output"));
}

std::span<const Tensor> NamedRun::pick(std::span<const Tensor> outputs) {
  if (chosen_.empty()) return outputs;
  picked_.resize(chosen_.size());
  for (std::size_t index = 0; index < chosen_.size(); ++index) refer(picked_[index], outputs[chosen_[index]]);
  return picked_;
}

}  // namespace tilefold
