// Sequences and optionals, both where planning replaces them and where they run.
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

/// With true, positions and sizes are inputs, so that the plan cannot know the sequences.
class Sequences : public testing::TestWithParam<bool> {
 protected:
  Name given(const Tensor& tensor) { return GetParam() ? net.input(tensor) : net.constant(tensor); }
  Name at(Index position) { return given(integers({}, {position})); }
  Name joined(const Name& sequence, int axis = 0, int new_axis = 0) {
    return net.op("ConcatFromSequence", {sequence}, {{"axis", axis}, {"new_axis", new_axis}});
  }
  void expect_outputs(const std::vector<Tensor>& expected) {
    EXPECT_TRUE(agree(net.run(), expected, 0));
    EXPECT_TRUE(agree(net.run({.optimize = false}), expected, 0));
    EXPECT_EQ(net.steps().find("Sequence") != std::string::npos, GetParam()) << net.steps();
  }

  Builder net;
};

INSTANTIATE_TEST_SUITE_P(KnownOrNot, Sequences, testing::Bool());

TEST_P(Sequences, SplitByASizeLeavesAShorterLastPart) {
  const Name parts = net.op("SplitToSequence", {net.input(counting({2, 5})), at(2)}, {{"axis", -1}});
  net.output(net.op("SequenceAt", {parts, at(1)}));
  net.output(net.op("SequenceAt", {parts, at(-1)}));
  net.output(net.op("SequenceLength", {parts}));
  expect_outputs({floats({2, 2}, {2, 3, 7, 8}), floats({2, 1}, {4, 9}), integers({}, {3})});
}

TEST_P(Sequences, SplitByAListAllowsEmptyParts) {
  const Name parts =
      net.op("SplitToSequence", {net.input(counting({2, 3})), given(list({1, 0, 2}))}, {{"axis", 1}});
  net.output(net.op("SequenceAt", {parts, at(1)}));
  net.output(joined(net.op("SequenceErase", {parts, at(0)}), 1));
  expect_outputs({floats({2, 0}, {}), floats({2, 2}, {1, 2, 4, 5})});
}

TEST_P(Sequences, UnbindAndStackAgain) {
  const Name columns = net.op("SplitToSequence", {net.input(counting({2, 3})), GetParam() ? at(1) : ""},
                              {{"axis", 1}, {"keepdims", 0}});
  const Name rest = net.op("SequenceErase", {columns, at(1)});
  net.output(joined(rest, 0, 1));
  net.output(joined(rest, -1, 1));
  expect_outputs({floats({2, 2}, {0, 3, 2, 5}), floats({2, 2}, {0, 2, 3, 5})});
}

TEST_P(Sequences, AChangeLeavesTheOriginalAlone) {
  const Name one = net.input(row({1}));
  const Name base =
      net.op("SequenceInsert", {net.op("SequenceConstruct", {one}), net.constant(row({2})), at(1)});
  const Name longer = net.op("SequenceInsert", {base, net.constant(row({3}))});
  const Name other = net.op("SequenceInsert", {net.op("Identity", {base}), net.constant(row({4, 5}))});
  const Name front = net.op("SequenceInsert", {base, net.op("Neg", {one}), at(-2)});
  for (const Name& sequence : {base, longer, other, front, net.op("SequenceErase", {base})})
    net.output(joined(sequence));
  expect_outputs({row({1, 2}), row({1, 2, 3}), row({1, 2, 4, 5}), row({-1, 1, 2}), row({1})});
}

TEST_P(Sequences, ConstantItemsCanBeReadOften) {
  const Name parts = net.op("SplitToSequence", {net.constant(counting({3, 1}))}, {{"keepdims", 0}});
  const Name made = net.op("SequenceConstruct", {net.constant(row({7}))});
  for (int time = 0; time < 2; ++time) {
    net.output(net.op("SequenceAt", {parts, at(2)}));
    net.output(net.op("SequenceAt", {made, at(0)}));
  }
  expect_outputs({row({2}), row({7}), row({2}), row({7})});
}

TEST_P(Sequences, APositionOutOfRangeIsAnError) {
  net.output(net.op("SequenceAt", {net.op("SequenceConstruct", {net.input(row({1}))}), at(-2)}));
  EXPECT_TRUE(says(net.error(), {"SequenceAt", "position -2 is out of range for a sequence of 1"}));
}

TEST_P(Sequences, ItemsMustHaveOneType) {
  const Name floats = net.op("SequenceConstruct", {net.input(row({1}))});
  net.output(net.op("SequenceLength", {net.op("SequenceInsert", {floats, net.list({1}), at(0)})}));
  EXPECT_TRUE(says(net.error(), {"a sequence of float32 cannot hold int64"}));
}

TEST_P(Sequences, SizesMustAddUp) {
  net.output(joined(net.op("SplitToSequence", {net.input(row({1, 2, 3})), given(list({2, 2}))})));
  EXPECT_TRUE(says(net.error(), {"SplitToSequence", "cannot split 3 as 2x2"}));
}

TEST_P(Sequences, JoinedItemsMustMatch) {
  const Name parts = net.op("SplitToSequence", {net.input(row({1, 2, 3})), at(2)});
  net.output(joined(parts, 0, 1));
  EXPECT_TRUE(says(net.error(), {"myConcatFromSequence", "cannot"}));
}

/// Declares an input of a nested graph, of any type.
Name parameter(Builder& body, const Name& name) {
  body.append(field(11, field(1, name)));
  return name;
}

TEST(Containers, ALoopAppendsTensorsThatGrow) {
  Builder net;
  const Name x = net.input(row({1, 2, 3}));
  Builder body = Builder::nested(1);
  const Name trip = parameter(body, "trip");
  body.output(parameter(body, "goes_on"));
  const Name so_far = parameter(body, "so_far");
  const Name start = body.op("Slice", {x, body.list({0}), body.op("Add", {trip, body.list({1})})});
  body.output(body.op("SequenceInsert", {so_far, body.op("Neg", {start})}));
  const Name all =
      net.op("Loop", {net.input(integers({}, {3})), "", net.op("SequenceEmpty", {})}, {{"body", body}});
  const Name result = net.op("ConcatFromSequence", {all}, {{"axis", 0}});
  EXPECT_TRUE(agree(net.result(result), row({-1, -1, -2, -1, -2, -3}), 0));
  EXPECT_TRUE(says(checked(checked(net.model().plan()).session())
                       .run(std::vector{row({1, 2, 3}), integers({}, {0})})
                       .error(),
                   {"the sequence is empty"}));
}

TEST(Containers, SequenceMapTakesSequencesTensorsAndCaptures) {
  Builder net;
  const Name x = net.input(row({1, 2, 3}));
  const Name ten = net.input(row({10}));
  Builder body = Builder::nested(1);
  const Name item = parameter(body, "item");
  const Name twin = parameter(body, "twin");
  body.output(body.op("Sum", {body.op("Mul", {item, twin}), parameter(body, "hundred"), ten}));
  const Name parts = net.op("SplitToSequence", {x, net.list({1, 2})});
  const Name mapped = net.op("SequenceMap", {parts, parts, net.scalar(100)}, {{"body", body}});
  EXPECT_TRUE(
      agree(net.result(net.op("ConcatFromSequence", {mapped}, {{"axis", 0}})), row({111, 114, 119}), 0));
}

/// If the second input holds, an optional that has the first, and otherwise an empty one.
Name perhaps(Builder& net, bool holds) {
  const Name x = net.input(row({4}));
  Builder full = Builder::nested(1);
  full.output(full.op("Optional", {x}));
  Builder empty = Builder::nested(2);
  empty.output(empty.op("Optional", {}));
  return net.op("If", {net.input(truth(holds))}, {{"then_branch", full}, {"else_branch", empty}});
}

TEST(Containers, AnOptionalIsEmptyOrHoldsItsValue) {
  for (const bool holds : {false, true}) {
    Builder net;
    const Name optional = perhaps(net, holds);
    EXPECT_TRUE(agree(net.result(net.op("OptionalHasElement", {optional})), truth(holds), 0));
    net.output(net.op("OptionalGetElement", {optional}));
    EXPECT_TRUE(holds ? agree(net.run()[1], row({4})) : says(net.error(), {"the optional is empty"}));
  }
  Builder net;
  EXPECT_TRUE(agree(net.result(net.op("OptionalHasElement", {""})), truth(false), 0));
}

TEST(Containers, TheyReachNeitherOtherOperatorsNorTheCaller) {
  for (const char* op : {"Relu", "Shape", "Transpose", "ReduceSum", "Identity"}) {
    Builder net;
    net.output(net.op(op, {net.op("SequenceConstruct", {net.input(row({1}))})}));
    EXPECT_TRUE(says(net.error(), {"must be a tensor, not a sequence"})) << op;
  }
  Builder net;
  net.output(perhaps(net, false));
  EXPECT_TRUE(says(net.error(), {"output", "must be a tensor, not an empty optional"}));
  expect_refusal("SequenceLength", {row({1})}, {}, "must be a sequence");
}

}  // namespace
}  // namespace tilefold::test
