#include "input/sequence.hpp"

#include <algorithm>

#include "error.hpp"
#include "output/text.hpp"

namespace tilefold::cli {

using Tensors = std::vector<Tensor>;

Index count_steps(const Tensors& inputs) {
  if (inputs.empty()) fail("--sequence needs a model with an input");
  const Index steps = inputs[0].shape()[0];
  for (const Tensor& input : inputs) {
    const Index other = input.shape()[0];
    if (other != steps)
      fail(formatted("with --sequence, one input has %td steps and another %td", steps, other));
  }
  if (steps == 0 || std::ranges::all_of(inputs, [](const Tensor& input) { return input.bytes().empty(); })) {
    fail("with --sequence, the inputs are empty");
  }
  return steps;
}

Tensors step_of(const Tensors& inputs, Index step) {
  Tensors slices;
  for (const Tensor& input : inputs) {
    const Shape& shape = input.shape();
    const std::size_t size = input.bytes().size() / static_cast<std::size_t>(shape[0]);
    slices.emplace_back(input.type(), Shape(shape.begin() + 1, shape.end()),
                        input.bytes().subspan(static_cast<std::size_t>(step) * size, size));
  }
  return slices;
}

}  // namespace tilefold::cli
