// If, Loop and Scan as an application sees them: no allocations, and reports that see inside.

#include "embedding/networks.hpp"
#include "support/allocations.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

using Calls = std::vector<std::vector<Tensor>>;

Builder graph_taking(const Names& inputs, int depth = 1) {
  Builder body = Builder::nested(depth);
  for (const Name& name : inputs) body.append(field(11, field(1, name)));
  return body;
}

Builder branch_of(const std::string& op, const Names& inputs, const std::vector<Attr>& attrs = {}) {
  Builder body = Builder::nested(9);
  body.output(body.op(op, inputs, attrs));
  return body;
}

Name either(Builder& net, const Name& condition, const Builder& yes, const Builder& no) {
  return net.op("If", {condition}, {{"then_branch", yes}, {"else_branch", no}});
}

/// Negates x, or else gives it twice, so that no plan knows the shape.
Name negated_or_doubled(Builder& net, const Name& condition, const Name& x) {
  return either(net, condition, branch_of("Neg", {x}), branch_of("Concat", {x, x}, {{"axis", 0}}));
}

/// Makes the calls in turn, in one session. Each must give what a new session gives, and after `warm` rounds
/// allocate nothing.
void expect_steady(const Builder& net, const Calls& calls, int warm) {
  const Model model = net.model();
  Session session = session_of(model);
  for (int round = 0; round < warm + 2; ++round) {
    for (const std::vector<Tensor>& inputs : calls) {
      const std::size_t before = allocation_count();
      const auto outputs = session.run(inputs);
      const std::size_t made = allocation_count() - before;
      EXPECT_TRUE(round < warm || made == 0) << made << " allocations in round " << round;
      EXPECT_TRUE(agree(checked(outputs), run_once(model, inputs, {.optimize = false})));
    }
  }
}

/// Output 0 becomes input 0 of the next run, and must come out negated.
void expect_steady_feedback(const Builder& net) {
  Session session = session_of(net.model());
  std::vector<Tensor> inputs = net.samples();
  for (int call = 0; call < 8; ++call) {
    const std::size_t before = allocation_count();
    const auto outputs = session.run(inputs);
    const std::size_t made = allocation_count() - before;
    EXPECT_TRUE(call < 4 || made == 0) << made << " allocations in call " << call;
    // Without its owner, as the C API passes it.
    inputs[0].point_at(checked(outputs)[0].bytes());
    EXPECT_TRUE(agree(inputs[0], call % 2 == 0 ? floats({2}, {-1, 2}) : floats({2}, {1, -2}), 0));
  }
}

/// Both branches are planned, and one is nested.
Builder branching_network() {
  Builder net;
  const Name x = net.random_input({1, 4, 6, 6});
  const Name outer = net.input(truth(true));
  const Name inner = net.input(truth(true));
  Builder yes = Builder::nested(1);
  yes.output(yes.op("Relu", {yes.conv(x, {4, 4, 3, 3}, {{"pads", Shape{1, 1, 1, 1}}})}));
  Builder no = Builder::nested(1);
  no.output(either(no, inner, branch_of("Softmax", {x}), branch_of("Neg", {x})));
  net.output(either(net, outer, yes, no));
  return net;
}

TEST(SteadyControlFlow, AnIfAllocatesNothingWhicheverBranchItTakes) {
  const Builder net = branching_network();
  const Tensor& x = net.samples()[0];
  expect_steady(net, {net.samples(), {x, truth(false), truth(true)}, {x, truth(false), truth(false)}}, 0);
}

TEST(SteadyControlFlow, BranchesMayDifferInShape) {
  Builder net;
  const Name x = net.input(floats({2}, {1, -2}));
  net.output(negated_or_doubled(net, net.input(truth(true)), x));
  expect_steady(net, {net.samples(), {net.samples()[0], truth(false)}}, 2);
  expect_steady_feedback(net);
}

TEST(SteadyControlFlow, ALoopsStateMayComeFromAnIfAndBeFedBack) {
  for (const bool same_shapes : {true, false}) {
    Builder net;
    const Name x = net.input(floats({2}, {1, -2}));
    const Name flag = net.input(truth(true));
    Builder body = graph_taking({"trip", "go", "state"});
    body.output("go");
    body.output(same_shapes ? either(body, flag, branch_of("Neg", {"state"}), branch_of("Abs", {"state"}))
                            : negated_or_doubled(body, flag, "state"));
    net.output(net.op("Loop", {net.list({5}), "", x}, {{"body", body}}));
    expect_steady_feedback(net);
  }
}

TEST(SteadyControlFlow, ALoopStacksAnyNumberOfTripsAndPassesItsArgumentsOn) {
  Builder net;
  Builder body = graph_taking({"trip", "go", "a", "b", "last"});
  for (const Name& name : Names{"go", body.op("Add", {"a", "b"}), "a", "trip", "b", "last"})
    body.output(name);
  const Name one = net.constant(integers({}, {1}));
  net.node("Loop", {net.input(integers({}, {6})), "", one, one, one}, {"", "", "", "bs", "lasts"},
           {{"body", body}});
  net.output("bs");
  net.output("lasts");
  EXPECT_TRUE(
      agree(net.run(), std::vector{integers({6}, {1, 1, 2, 3, 5, 8}), integers({6}, {1, 0, 1, 2, 3, 4})}));
  for (const std::int64_t trips : {0, 6}) expect_steady(net, {{integers({}, {trips})}}, 1);
}

TEST(SteadyControlFlow, AScanTakesAnyAxisAndDirection) {
  for (Index axis = 0; axis < 3; ++axis) {
    for (const Index reversed : {0, 1}) {
      Builder net;
      Builder body = graph_taking({"before", "next"});
      body.output("next");
      body.output(body.op("Neg", {"next"}));
      body.output("before");
      Shape slice{2, 3, 4};
      slice.erase(slice.begin() + axis);
      const Name x = net.input(counting({2, 3, 4}));
      net.node("Scan", {net.weights(slice), x}, {"", "negated", "delayed"},
               {{"body", body},
                {"num_scan_inputs", 1},
                {"scan_input_axes", Shape{axis}},
                {"scan_input_directions", Shape{reversed}},
                {"scan_output_axes", Shape{axis, -1}},
                {"scan_output_directions", Shape{reversed, 1}}});
      net.output(net.op("Neg", {"negated"}));
      net.output("delayed");
      EXPECT_TRUE(agree(net.run()[0], net.samples()[0], 0)) << axis << reversed;
      expect_steady(net, {net.samples()}, 1);
    }
  }
}

TEST(InsideControlFlow, LayersAreListedAndTimed) {
  const Builder net = branching_network();
  Session session = session_of(net.model());
  const Plan plan = session.plan();
  const std::vector<double> times =
      checked(session.profile(std::vector{net.samples()[0], truth(false), truth(true)}));
  ASSERT_EQ(times.size(), plan.layers().size());
  std::string listed;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const LayerInfo& layer = plan.layers()[index];
    EXPECT_FALSE(layer.repeats);
    EXPECT_GE(times[index], 0);
    if (layer.op == "Copy") continue;
    listed +=
        std::to_string(layer.depth) + layer.body + ":" + layer.op + (times[index] > 0 ? " ran, " : ", ");
  }
  EXPECT_EQ(listed,
            "0:If ran, 1then_branch:Conv+Relu, 1else_branch:If ran, 2then_branch:Softmax ran, "
            "2else_branch:Neg, ");
  const Plan loop = checked(loop_network(3).model().plan());
  EXPECT_TRUE(loop.layers().back().repeats && !loop.layers().front().repeats);
}

TEST(InsideControlFlow, MemoryIsCountedOrSaidToBeIncomplete) {
  const Model model = branching_network().model();
  const Plan plan = checked(model.plan({.threads = 1}));
  const MemoryInfo memory = plan.memory();
  EXPECT_TRUE(memory.complete);
  EXPECT_GE(memory.packed_weights, sizeof(float) * 4 * 4 * 3 * 3);
  const std::size_t before = model.memory_in_use();
  const Session session = checked(plan.session());
  EXPECT_GE(memory.arena + memory.workspace, model.memory_in_use() - before);
  EXPECT_GE(memory.arena, sizeof(float) * 5 * 4 * 6 * 6) << "an output for each graph";

  Builder uneven;
  uneven.output(negated_or_doubled(uneven, uneven.input(truth(true)), uneven.random_input({2})));
  Builder data_inside;
  Builder counts = Builder::nested(1);
  counts.output(counts.op("Size", {counts.op("NonZero", {data_inside.random_input({2})})}));
  data_inside.output(either(data_inside, data_inside.input(truth(true)), counts, counts));
  for (const Builder& net : {uneven, data_inside})
    EXPECT_FALSE(checked(net.model().plan()).memory().complete);
}

}  // namespace
}  // namespace tilefold::test
