// What follows a shape that depends on data: planned tails, and nodes that are prepared as they run.
#include <algorithm>
#include <optional>

#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

constexpr Index tail_channels = 8;
constexpr Index longest_signal = 40;

/// Two layers over a signal, of which they take as much as the second input says. With a `length`, the model
/// has that as a constant, and so is planned whole.
Builder cut_signal(std::optional<Index> length) {
  Builder net;
  const Name signal = net.random_input({1, tail_channels, longest_signal});
  const Name end = length ? net.list({*length}) : net.input(integers({1}, {longest_signal}));
  Name x = net.op("Slice", {signal, net.list({0}), end, net.list({2})});
  net.output(x);
  const Name branch =
      net.conv(net.op("LeakyRelu", {x}), {tail_channels, tail_channels, 3}, {{"pads", Shape{1, 1}}});
  x = net.op("Tanh", {net.op("Add", {branch, x})});
  net.output(net.conv(x, {2, tail_channels, 1}));
  return net;
}

TEST(Tail, GivesWhatAWholePlanGivesAsItsShapesComeAndGo) {
  const Builder net = cut_signal({});
  Session session = checked(checked(net.model().plan({.threads = 2})).session());
  // More lengths than it keeps plans for, and then the first ones again.
  for (Index run = 0; run < 50; ++run) {
    const Index length = 1 + run * 7 % 37;
    const std::vector inputs{net.samples()[0], integers({1}, {length})};
    EXPECT_TRUE(agree(checked(session.run(inputs)), cut_signal(length).run({.optimize = false}))) << length;
  }
}

TEST(Tail, IsFusedAndPlannedOnceForEachShape) {
  const Builder net = cut_signal({});
  const Plan plan = checked(net.model().plan({.threads = 1}));
  Session session = checked(plan.session());
  for (int run = 0; run < 3; ++run) ASSERT_TRUE(session.run(net.samples()));
  const std::size_t before = allocation_count();
  ASSERT_TRUE(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);

  // The Add and the Tanh have joined the first Conv, and so take no time of their own.
  const std::vector<double> times = checked(session.profile(net.samples()));
  ASSERT_EQ(times.size(), plan.layers().size());
  EXPECT_EQ(std::ranges::count(times, 0.0), 2);
}

TEST(Tail, NamesTheNodeThatFailsAndThenRecovers) {
  Builder net;
  const Name shape = net.input(integers({2}, {3, 4}));
  net.output(net.op("MatMul", {net.op("Reshape", {net.random_input({12}), shape}), net.weights({4, 2})}));
  Session session = checked(checked(net.model().plan()).session());
  const std::vector<Tensor> expected = net.run({.optimize = false});
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(says(session.run(std::vector{integers({2}, {4, 3}), net.samples()[1]}).error(),
                     {"myMatMul", "cannot multiply"}));
    EXPECT_TRUE(agree(checked(session.run(net.samples())), expected));
  }
}

TEST(Tail, MayHaveATailOfItsOwn) {
  Builder net;
  Name x = net.input(counting({6, 1}));
  for (const float least : {1.5F, 6.5F}) {
    const Name kept = net.op("Greater", {net.op("Reshape", {x, net.list({-1})}), net.scalar(least)});
    x = net.op("MatMul", {net.op("Compress", {x, kept}, {{"axis", 0}}), net.constant(floats({1, 1}, {2}))});
  }
  EXPECT_TRUE(agree(net.result(x), floats({2, 1}, {16, 20})));
}

/// Each level keeps the rows whose first column is positive, and moves the next column to the front.
Builder nested_tails(Index levels, Index rows) {
  Builder net;
  Name x = net.random_input({rows, levels});
  std::vector<float> rotation(levels * levels);
  for (Index column = 0; column < levels; ++column) rotation[(column + 1) % levels * levels + column] = 1;
  for (Index level = 0; level < levels; ++level) {
    const Name first = net.op("Gather", {x, net.constant(integers({}, {0}))}, {{"axis", 1}});
    const Name kept = net.op("Compress", {x, net.op("Greater", {first, net.scalar(0)})}, {{"axis", 0}});
    x = net.op("MatMul", {kept, net.constant(floats({levels, levels}, rotation))});
  }
  net.output(x);
  return net;
}

TEST(Tail, NestedOnesKeepFewPlans) {
  constexpr Index levels = 4, rows = 16;
  const Builder net = nested_tails(levels, rows);
  Session session = checked(checked(net.model().plan({.threads = 1})).session());
  const std::size_t unplanned = live_bytes();
  std::size_t one_of_each = 0;
  // Each level drops up to three rows, in all 256 ways, for which there would be 340 plans.
  for (Index way = 0; way < 256; ++way) {
    std::vector<float> values(rows * levels, 1);
    for (Index level = 0, row = 0; level < levels; ++level) {
      for (Index dropped = way >> (2 * (levels - 1 - level)) & 3; dropped > 0; --dropped)
        values[row++ * levels + level] = -1;
    }
    ASSERT_TRUE(session.run(std::vector{floats({rows, levels}, values)}));
    if (way == 0) one_of_each = live_bytes() - unplanned;
  }
  EXPECT_LT(live_bytes() - unplanned, 12 * one_of_each);
}

TEST(Tail, RunsANodeAtATimeWhereItsPlansDoNotFit) {
  const Builder net = nested_tails(6, 2000);
  const TemporaryFile file(net.file());
  const std::vector<Tensor> expected = net.run({.optimize = false});
  const auto runs_within = [&](std::size_t memory, bool optimize) {
    const Model model = checked(Model::load(file.path(), {.limits = {.memory = memory}}));
    Session session = checked(checked(model.plan({.threads = 1, .optimize = optimize})).session());
    const auto outputs = session.run(net.samples());
    return outputs && agree(*outputs, expected);
  };
  // Without optimisation there are no tails.
  std::size_t least = 1 << 23;
  while (runs_within(least / 4 * 3, false)) least = least / 4 * 3;
  EXPECT_TRUE(runs_within(least, true));
}

TEST(Tail, LeavesRandomNodesInTheirOrder) {
  Builder net;
  const Name x = net.op("Reshape", {net.random_input({6}), net.input(integers({2}, {3, 2}))});
  net.output(net.op("MatMul", {net.op("RandomUniformLike", {x}), net.weights({2, 2})}));
  net.output(net.op("RandomUniform", {}, {{"shape", Shape{4}}}));
  EXPECT_TRUE(agree(net.run(), net.run({.optimize = false})));
}

TEST(DeferredNodes, FuseTheirChainsAndFollowTheirInputs) {
  Builder net;
  const Name x = net.random_input({6});
  const Name kept = net.op("Compress", {x, net.op("Greater", {x, net.scalar(0)})}, {{"axis", 0}});
  net.output(net.op("Sqrt", {net.op("Add", {net.op("Mul", {kept, net.scalar(3)}), net.scalar(1)})}));
  EXPECT_TRUE(says(net.steps(), {"Mul+Add+Sqrt"}));
  Session session = checked(checked(net.model().plan()).session());
  const auto roots_of = [&](const std::vector<float>& values) {
    return checked(session.run(std::vector{floats({6}, values)}))[0];
  };
  EXPECT_TRUE(agree(roots_of({1, -1, 5, 0, 8, -2}), floats({3}, {2, 4, 5})));
  EXPECT_TRUE(agree(roots_of({0, 8, 0, 1, 0, 1}), floats({3}, {5, 2, 2})));
  EXPECT_TRUE(agree(roots_of({0, 0, 0, 0, 0, 0}), floats({0}, {})));
  EXPECT_TRUE(agree(roots_of({0, 0, 16, 0, 0, 0}), floats({1}, {7})));
}

TEST(DeferredNodes, ArePreparedAgainWhenOnlyTheContentsOfAnInputChange) {
  Builder net;
  const Name x = net.input(counting({8}));
  const Name start = net.input(integers({1}, {0}));
  net.output(net.op("Neg", {net.op("Slice", {x, start, net.op("Add", {start, net.list({2})})})}));
  Session session = checked(checked(net.model().plan()).session());
  for (const Index first : {1, 1, 5, 3, 3}) {
    const auto number = static_cast<float>(first);
    EXPECT_TRUE(agree(checked(session.run(std::vector{net.samples()[0], integers({1}, {first})}))[0],
                      floats({2}, {-number, -number - 1})));
  }
}

}  // namespace
}  // namespace tilefold::test
