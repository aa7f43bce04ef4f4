// If.
#include <array>

#include "ops/control/control.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

class Branch final : public ControlFlow {
 public:
  explicit Branch(OpContext& op)
      : outputs_(op.node().outputs.size()),
        branches_{read_body(op, "else_branch", 0, outputs_), read_body(op, "then_branch", 0, outputs_)} {
    require(own_inputs(op.node()) == 1, "it cannot take ", own_inputs(op.node()), " inputs");
    op.check_attributes_read();
  }

  [[nodiscard]] const Body& body(bool condition) const { return branches_[condition ? 1 : 0]; }

  std::span<const Tensor> first_arguments(const Body& taken, std::span<const Tensor> inputs) override {
    return inputs.subspan(taken.first_capture, taken.graph->captures.size());
  }

  void run(std::span<const Tensor> inputs, Bodies& bodies, ControlOutputs& outputs) override {
    const Body& taken = body(truth_of(inputs[0]));
    const std::span<const Tensor> results = bodies.run(taken, first_arguments(taken, inputs));
    for (std::size_t index = 0; index < outputs_; ++index) outputs.set(index, results[index]);
  }

 private:
  std::size_t outputs_;
  std::array<Body, 2> branches_;
};

}  // namespace

std::unique_ptr<ControlFlow> make_branch(OpContext& op) { return std::make_unique<Branch>(op); }

Kernel branch(OpContext& op) {
  Branch flow(op);
  const std::vector<Tensor> inputs = blank_inputs(op);
  const auto infer = [&](const Body& body) {
    return infer_outputs(op, standing_alone(*body.graph, flow.first_arguments(body, inputs)));
  };
  const auto a = infer(flow.body(false));
  const auto b = infer(flow.body(true));
  for (std::size_t index = 0; (a || b) && index < op.output_count(); ++index) {
    const Value& one = a ? (*a)[index] : (*b)[index];
    const Value& other = b ? (*b)[index] : one;
    if (one.has_shape && other.has_shape && one.type == other.type && one.shape == other.shape)
      op.set_output(one.type, one.shape, index);
  }
  throw NeedsData();
}

}  // namespace tilefold::ops
