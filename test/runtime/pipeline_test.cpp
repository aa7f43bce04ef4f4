// Layers that run together, a few rows at a time. A tiny cache makes small images do so.
#include <algorithm>

#include "runtime/pipeline.hpp"
#include "support/planning.hpp"

namespace tilefold::test {
namespace {

/// Depthwise, dense and pooling layers with all kinds of windows, each read only by the next.
Builder random_column(std::uint64_t seed) {
  Builder net(19, seed);
  Shape shape{net.between(1, 3), net.between(1, 10), net.between(60, 90), net.between(9, 14)};
  Name x = net.random_input(shape);
  for (Index layer = net.between(2, 5); layer > 0; --layer) {
    const Index kind = net.between(0, 4);
    const bool pools = kind >= 3;
    const Index size = net.between(pools ? 2 : 1, 4);
    const Index stride = net.between(1, shape[2] > 30 ? 3 : 1);
    const Index dilation = pools ? 1 : net.between(1, 2);
    const Shape pads{net.between(0, pools ? 1 : 4), 1, net.between(0, pools ? 1 : 4), 1};
    std::vector<Attr> attrs{{"strides", Shape{stride, 1}}, {"pads", pads}};
    shape[2] = (shape[2] + pads[0] + pads[2] - (size - 1) * dilation - 1) / stride + 1;
    if (pools) {
      attrs.emplace_back("kernel_shape", Shape{size, 3});
      x = net.op(kind == 3 ? "MaxPool" : "AveragePool", {x}, attrs);
      continue;
    }
    const Index groups = kind == 0 ? shape[1] : 1;
    const Index inputs = shape[1] / groups;
    if (kind > 0) shape[1] = net.between(2, 20);
    attrs.emplace_back("dilations", Shape{dilation, 1});
    attrs.emplace_back("group", static_cast<int>(groups));
    x = net.conv(x, {shape[1], inputs, size, 3}, attrs);
    if (net.between(0, 2) == 0) x = net.op("Add", {x, net.weights(shape)});
    if (net.between(0, 1) == 0) x = net.op("Relu", {x});
  }
  net.output(x);
  return net;
}

std::size_t outside_arena(const Program& program) {
  return static_cast<std::size_t>(std::ranges::count_if(program.graph.values, &Value::external));
}

TEST(Pipelines, ChangeNoBit) {
  std::size_t joined = 0;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    const Builder net = random_column(seed);
    const Options options{.threads = static_cast<int>(seed % 3 + 1)};
    const auto model = load_inside(net);
    Program program = compile(model, options);
    const std::vector<Tensor> whole = net.run(options);
    const std::size_t before = outside_arena(program);

    plan_pipelines(program, static_cast<Index>(seed % 4 + 1) * (16 << 10));
    joined += outside_arena(program) - before;
    Execution execution(program);
    for (int run = 0; run < 2; ++run) EXPECT_TRUE(agree(execution.run(net.samples()), whole, 0));
    EXPECT_TRUE(agree(whole, net.run({.optimize = false})));
  }
  EXPECT_GE(joined, 30U);
}

TEST(Pipelines, ShrinkTheArenaAndKeepEachLayerInTheProfile) {
  constexpr Index rows = 4096;
  Builder net;
  const Name wide = net.conv(net.random_input({1, 2, rows, 16}), {32, 2, 1, 1});
  const Name mixed = net.conv(wide, {32, 1, 3, 3}, {{"group", 32}, {"pads", Shape{1, 1, 1, 1}}});
  net.output(net.conv(mixed, {1, 32, 1, 1}));

  const Plan plan = checked(net.model().plan({.threads = 1, .release_weights = true}));
  EXPECT_LT(plan.memory().arena, rows * 16 * 32 * sizeof(float));
  Session session = checked(plan.session());
  EXPECT_TRUE(agree(checked(session.run(net.samples())), net.run({.optimize = false})));
  const auto times = checked(session.profile(net.samples()));
  ASSERT_EQ(times.size(), 3U);
  for (const double time : times) EXPECT_GT(time, 0);
}

TEST(Pipelines, LeaveAValueThatHasAnotherReader) {
  enum Reader : std::uint8_t { none, residual, output, transposed_output, slice };
  for (const Reader reader : {none, residual, output, transposed_output, slice}) {
    SCOPED_TRACE(int{reader});
    Builder net;
    const Name wide = net.conv(net.random_input({1, 2, 64, 16}), {16, 2, 1, 1});
    const Name next = net.conv(wide, {16, 16, 1, 1});
    net.output(reader == residual ? net.op("Add", {next, wide}) : next);
    if (reader == output) net.output(wide);
    if (reader == transposed_output) net.output(net.op("Transpose", {wide}, {{"perm", Shape{0, 2, 3, 1}}}));
    if (reader == slice) net.output(net.op("Tanh", {net.split(wide, {8, 8}, 1)[1]}));

    Program program = compile(load_inside(net), {.threads = 1});
    plan_pipelines(program, 16 << 10);
    ASSERT_EQ(outside_arena(program), reader == none ? 2U : 1U);
    EXPECT_TRUE(agree(Execution(program).run(net.samples()), net.run({.optimize = false})));
  }
}

}  // namespace
}  // namespace tilefold::test
