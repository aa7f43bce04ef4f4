#include "input/sequence.hpp"

#include <algorithm>

#include "error.hpp"
#include "input/inputs.hpp"
#include "output/text.hpp"

namespace tilefold::cli {

Sequence::Sequence(const std::vector<ValueInfo>& inputs, const Arguments& arguments)
    : paths_(all_input_paths(inputs, arguments)), limit_(arguments.max_frames) {
  if (inputs.empty()) fail("--sequence needs a model with an input");
  std::optional<Index> steps;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    sources_.push_back(open_source(paths_[i], inputs[i], arguments));
    const std::optional<Index> other = sources_[i].steps;
    if (steps && other && steps != other)
      fail(formatted("with --sequence, one input has %td steps and another %td", *steps, *other));
    if (other) steps = other;
  }
}

bool Sequence::has_pipe() const { return std::ranges::any_of(sources_, &Source::is_pipe); }

bool Sequence::in_memory() const { return std::ranges::all_of(sources_, &Source::in_memory); }

std::optional<std::vector<Tensor>> Sequence::next() {
  if (steps_ == limit_) return {};
  std::vector<Tensor> tensors;
  std::string ended;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (const auto tensor = naming_path(paths_[i], sources_[i].next)) {
      tensors.push_back(*tensor);
    } else {
      ended = quote(paths_[i]);
    }
  }
  if (steps_ == 0 && std::ranges::all_of(tensors, [](const Tensor& step) { return step.bytes().empty(); }))
    fail("with --sequence, the inputs are empty");
  if (tensors.empty()) return {};
  if (!ended.empty()) fail(ended + " ends after " + counted(steps_, "step") + ", but another input has more");
  if (!limit_ && steps_ == default_limit_) {
    warn(formatted("only the first %zu frames are taken: --max-frames sets how many", steps_));
    return {};
  }
  ++steps_;
  return tensors;
}

}  // namespace tilefold::cli
