// If, Loop, Scan and a model's own functions.
#include "support/planning.hpp"

namespace tilefold::test {
namespace {

Builder body_of(const Names& inputs, int depth = 1) {
  Builder body = Builder::nested(depth);
  for (const Name& name : inputs) body.append(field(11, field(1, name)));
  return body;
}

Builder giving(const std::string& op, const Names& inputs, const std::vector<Attr>& attrs = {}) {
  Builder body = body_of({});
  body.output(body.op(op, inputs, attrs));
  return body;
}

Name choose(Builder& net, const Name& condition, const Builder& yes, const Builder& no) {
  return net.op("If", {condition}, {{"then_branch", yes}, {"else_branch", no}});
}

std::string algorithms(const Builder& net) {
  const Plan plan = checked(net.model().plan());
  std::string text;
  for (const LayerInfo& layer : plan.layers()) text += layer.op + (layer.algorithm == "dynamic" ? "? " : " ");
  return text;
}

TEST(If, TakesEitherBranchInOneSession) {
  Builder net;
  const Name x = net.input(floats({2}, {1, -2}));
  const Name condition = net.input(truth(true));
  net.output(
      net.op("Relu", {choose(net, condition, giving("Neg", {x}), giving("Concat", {x, x}, {{"axis", 0}}))}));
  Session session = checked(checked(net.model().plan()).session());
  for (const bool holds : {true, false, true}) {
    EXPECT_TRUE(agree(checked(session.run(std::vector{net.samples()[0], truth(holds)}))[0],
                      holds ? floats({2}, {0, 2}) : floats({4}, {1, 0, 1, 0})));
  }
}

TEST(If, WhatFollowsBranchesOfOneShapeIsStatic) {
  Builder net;
  const Name x = net.input(floats({2}, {1, -2}));
  const Name y = choose(net, net.input(truth(false)), giving("Neg", {x}), giving("Add", {x, x}));
  EXPECT_TRUE(agree(net.result(net.op("Relu", {y})), floats({2}, {2, 0})));
  EXPECT_EQ(algorithms(net), "If Neg Add Relu ");
}

TEST(If, AConditionOnShapesIsInlinedAndFused) {
  Builder net;
  const Name x = net.input(floats({1, 2}, {1, -2}), {1, -1});
  const Name weights = net.constant(floats({2, 1}, {3, 1}));
  const Name is_pair = net.op("Equal", {net.op("Shape", {x}, {{"start", 1}}), net.list({2})});
  net.output(net.op("Neg", {choose(net, is_pair, giving("MatMul", {x, weights}), giving("Identity", {x}))}));
  Session session = checked(checked(net.model().plan()).session());
  EXPECT_TRUE(agree(checked(session.run(floats({1, 3}, {1, 2, 3})))[0], floats({1, 3}, {-1, -2, -3})));
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], floats({1, 1}, {-1})));
  ASSERT_EQ(session.plan().layers().size(), 1U);
  EXPECT_EQ(session.plan().layers()[0].op, "MatMul+Neg");
}

TEST(If, ABranchThatCannotRunFailsOnlyIfTaken) {
  Builder net;
  const Name x = net.input(floats({2}, {1, -2}));
  const Name three = net.weights({3});
  net.output(choose(net, net.input(truth(true)), giving("Neg", {x}), giving("Add", {x, three})));
  Session session = checked(checked(net.model().plan()).session());
  EXPECT_TRUE(says(session.run(std::vector{net.samples()[0], truth(false)}).error(),
                   {"myIf", "else_branch", "myAdd", "broadcast"}));
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], floats({2}, {-1, 2})));
}

TEST(If, TheConditionIsOneBool) {
  Builder net;
  const Name x = net.random_input({1});
  net.output(choose(net, x, giving("Neg", {x}), giving("Neg", {x})));
  EXPECT_TRUE(says(net.error(), {"myIf", "one bool"}));
}

/// Doubles its state until that is 10 or more, and lists the trips.
Builder doubling(const std::optional<Tensor>& trips, const std::optional<Tensor>& condition) {
  Builder net;
  Builder body = body_of({"trip", "go", "state"});
  const Name twice = body.op("Add", {"state", "state"});
  for (const Name& name : {body.op("Less", {twice, body.scalar(10)}), twice, Name("trip")}) body.output(name);
  const Names inputs{trips ? net.input(*trips) : "", condition ? net.input(*condition) : "", net.scalar(1)};
  net.node("Loop", inputs, {"last", "trips"}, {{"body", body}});
  net.output("last");
  net.output("trips");
  return net;
}

TEST(Loop, StopsAtItsCountOrItsCondition) {
  const auto expect = [](const Builder& net, float last, const std::vector<std::int64_t>& trips) {
    EXPECT_TRUE(agree(net.run(), std::vector{floats({}, {last}), integers({std::ssize(trips)}, trips)}));
  };
  expect(doubling(integers({}, {2}), truth(true)), 4, {0, 1});
  expect(doubling(integers({}, {std::numeric_limits<std::int64_t>::max()}), truth(true)), 16, {0, 1, 2, 3});
  expect(doubling({}, truth(true)), 16, {0, 1, 2, 3});
  expect(doubling(integers({1}, {5}), {}), 32, {0, 1, 2, 3, 4});
  expect(doubling(integers({}, {-1}), truth(true)), 1, {});
  expect(doubling(integers({}, {3}), truth(false)), 1, {});
  EXPECT_TRUE(says(doubling({}, {}).error(), {"myLoop", "never end"}));
}

TEST(Loop, StatesMaySwapAndGrow) {
  Builder net;
  Builder body = body_of({"trip", "go", "a", "b"});
  for (const Name& name : {Name("go"), Name("b"), body.op("Concat", {"b", "a"}, {{"axis", 0}})})
    body.output(name);
  net.node("Loop", {net.list({6}), "", net.input(floats({1}, {0})), net.input(floats({1}, {1}))}, {"p", "q"},
           {{"body", body}});
  EXPECT_TRUE(agree(net.result("p"), floats({13}, {1, 0, 1, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0})));
}

TEST(Loop, AScanOutputKeepsItsShape) {
  Builder net;
  Builder body = body_of({"trip", "go", "a"});
  for (const Name& name : {Name("go"), body.op("Concat", {"a", "a"}, {{"axis", 0}}), Name("a")})
    body.output(name);
  net.node("Loop", {net.list({3}), "", net.random_input({1})}, {"last", "all"}, {{"body", body}});
  net.output("all");
  EXPECT_TRUE(says(net.error(), {"myLoop", "changes"}));
}

TEST(Loop, PacksItsWeightsOnceAndLeavesWhatFollowsStatic) {
  Builder net;
  const Name turn = net.constant(floats({2, 2}, {0, -1, 1, 0}));
  Builder body = body_of({"trip", "go", "v"});
  const Name turned = body.op("MatMul", {"v", body.op("Transpose", {turn})});
  for (const Name& name : {Name("go"), turned, turned}) body.output(name);
  net.node("Loop", {net.list({3}), "", net.input(floats({1, 2}, {1, 2}), {-1, 2})}, {"last", "all"},
           {{"body", body}});
  EXPECT_TRUE(agree(net.result(net.op("Neg", {"all"})), floats({3, 1, 2}, {2, -1, 1, 2, -2, 1})));
  EXPECT_EQ(algorithms(net), "Loop MatMul Copy Neg ");

  const auto model = load_inside(net);
  for (const Index batch : {1, 3}) {
    const std::vector inputs{net.random({batch, 2})};
    const Program program = recompile(compile(model, {}), inputs);
    Execution(program).run(inputs);
    EXPECT_EQ(model->packed_weights.size(), 1U);
  }
}

TEST(Loop, NestedLoopsShareOneLimit) {
  const auto nested = [](Index trips) {
    Builder inner = body_of({"j", "again"}, 2);
    inner.output("again");
    inner.output("x0");
    Builder outer = body_of({"i", "go"});
    outer.output("go");
    outer.output(outer.op("ReduceSum", {outer.op("Loop", {outer.list({trips}), ""}, {{"body", inner}})}));
    Builder net;
    net.input(floats({}, {2}));
    net.output(net.op("Loop", {net.list({trips}), ""}, {{"body", outer}}));
    return net;
  };
  EXPECT_TRUE(agree(nested(3).run()[0], floats({3, 1}, {6, 6, 6})));
  const Builder net = nested(40);
  const Model model =
      checked(Model::load(TemporaryFile(net.file()).path(), {.limits = {.loop_trips = 1000}}));
  Session session = checked(checked(model.plan()).session());
  EXPECT_TRUE(says(session.run(net.samples()).error(), {"myLoop", "limit of 1000 trips"}));
}

Builder running_sum(const Tensor& sequence, std::vector<Attr> attrs) {
  Builder net;
  Builder body = body_of({"sum", "next"});
  const Name sum = body.op("Add", {"sum", "next"});
  body.output(sum);
  body.output(sum);
  attrs.insert(attrs.end(), {{"body", body}, {"num_scan_inputs", 1}});
  net.node("Scan", {net.constant(floats({2}, {0, 10})), net.input(sequence)}, {"last", "all"}, attrs);
  return net;
}

TEST(Scan, TakesAnyAxisInEitherDirection) {
  const auto all = [](const Tensor& x, const std::vector<Attr>& attrs) {
    return running_sum(x, attrs).result("all");
  };
  EXPECT_TRUE(agree(running_sum(counting({3, 2}), {}).result("last"), floats({2}, {6, 19})));
  EXPECT_TRUE(agree(all(counting({3, 2}), {}), floats({3, 2}, {0, 11, 2, 14, 6, 19})));
  EXPECT_TRUE(
      agree(all(counting({2, 3}), {{"scan_input_axes", Shape{-1}}, {"scan_input_directions", Shape{1}}}),
            floats({3, 2}, {2, 15, 3, 19, 3, 22})));
  EXPECT_TRUE(
      agree(all(counting({3, 2}), {{"scan_output_axes", Shape{1}}, {"scan_output_directions", Shape{1}}}),
            floats({2, 3}, {6, 2, 0, 19, 14, 11})));
  EXPECT_TRUE(agree(all(counting({0, 2}), {}), floats({0, 2}, {})));

  Builder bad = running_sum(counting({3, 2}), {{"scan_input_axes", Shape{2}}});
  bad.output("all");
  EXPECT_TRUE(says(bad.error(), {"myScan", "axis 2"}));
}

std::string node_of(const std::string& op, const Names& inputs, const Name& output,
                    const std::string& more = {}) {
  std::string bytes = field(4, op) + field(2, output) + more;
  for (const Name& name : inputs) bytes += field(1, name);
  return bytes;
}

/// From "a", and perhaps "b", to "y".
std::string function_of(const std::string& name, const std::vector<std::string>& nodes,
                        const std::string& more = {}) {
  std::string bytes = field(1, name) + field(4, "a") + field(4, "b") + field(5, "y") + more;
  for (const std::string& node : nodes) bytes += field(7, node);
  return field(25, bytes);
}

std::string reference(const std::string& name, const std::string& to) {
  return field(5, field(1, name) + field(21, to));
}

Result<Model> calling(const std::string& name, const std::string& functions,
                      const std::vector<Attr>& attrs = {}) {
  Builder net;
  net.output(net.op(name, {net.random_input({2})}, attrs));
  return load_bytes(net.file() + functions);
}

Tensor applied(const Result<Model>& model) { return run_once(checked(model), {floats({2}, {-100, 3})})[0]; }

TEST(Functions, AttributesComeFromTheCallOrTheDefault) {
  const std::vector leaky{node_of("LeakyRelu", {"a"}, "y", reference("alpha", "slope"))};
  const std::string with_default = function_of("Leak", leaky, field(11, Attr("slope", 0.5).bytes));
  EXPECT_TRUE(agree(applied(calling("Leak", with_default)), floats({2}, {-50, 3})));
  EXPECT_TRUE(agree(applied(calling("Leak", with_default, {{"slope", 0.25}})), floats({2}, {-25, 3})));
  EXPECT_TRUE(agree(applied(calling("Leak", function_of("Leak", leaky))), floats({2}, {-1, 3})));

  const std::string twice = function_of(
      "Twice", {node_of("Leak", {"a"}, "t", reference("slope", "first")), node_of("Leak", {"t"}, "y")});
  EXPECT_TRUE(agree(applied(calling("Twice", twice + with_default, {{"first", 0.1}})), floats({2}, {-5, 3})));
}

TEST(Functions, HaveTheirOwnOpsetsAndMayBeGivenFewerInputs) {
  const std::string old_clip = function_of(
      "Cap", {node_of("Clip", {"a"}, "y", field(5, Attr("max", 1.0).bytes))}, field(9, field(2, 6)));
  EXPECT_TRUE(agree(applied(calling("Cap", old_clip)), floats({2}, {-100, 1})));
  EXPECT_TRUE(agree(applied(calling("Cap", function_of("Cap", {node_of("Clip", {"a", "b"}, "y")}))),
                    floats({2}, {-100, 3})));
}

TEST(Functions, RecursionAndBlowUpAreRefused) {
  const auto forward = [](const char* from, const char* to) {
    return function_of(from, {node_of(to, {"a"}, "y")});
  };
  EXPECT_TRUE(says(calling("F", forward("F", "G") + forward("G", "F")).error(), {"'F'", "calls itself"}));
  EXPECT_TRUE(
      says(calling("F", function_of("F", {node_of("Neg", {"x0"}, "y")})).error(), {"'x0'", "never defined"}));

  std::string doubling_calls = forward("F0", "Neg");
  for (int level = 1; level <= 30; ++level) {
    const std::string inner = std::string("F") + std::to_string(level - 1);
    doubling_calls += function_of(std::string("F") + std::to_string(level),
                                  {node_of(inner, {"a"}, "t"), node_of(inner, {"t"}, "y")});
  }
  EXPECT_TRUE(agree(applied(calling("F4", doubling_calls)), floats({2}, {-100, 3})));
  EXPECT_TRUE(says(calling("F30", doubling_calls).error(), {"functions expand"}));
}

}  // namespace
}  // namespace tilefold::test
