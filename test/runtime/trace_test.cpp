#include <algorithm>
#include <map>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

std::vector<TracedValue> trace_of(const Builder& net, const Options& options = {}) {
  return checked(checked(checked(net.model().plan(options)).session()).trace(net.samples()));
}

TEST(Trace, GivesEachLayersOutputUnderTheModelsName) {
  Builder net;
  const Name x = net.input(floats({1, 2, 1, 2}, {1, -2, 3, 4}));
  const Name linear = net.op("Conv", {x, net.constant(floats({2, 2, 1, 1}, {1, 0, 1, -1}))});
  const Name rectified = net.op("Relu", {linear});
  net.output(net.op("NonZero", {rectified}));

  const std::vector<TracedValue> fused = trace_of(net);
  ASSERT_EQ(fused.size(), 2U);
  EXPECT_EQ(fused[0].name, rectified);
  EXPECT_TRUE(agree(fused[0].tensor, floats({1, 2, 1, 2}, {1, 0, 0, 0})));
  EXPECT_TRUE(agree(fused[1].tensor, integers({4, 1}, {0, 0, 0, 0})));
  const std::vector<TracedValue> plain = trace_of(net, {.optimize = false});
  const auto before = std::ranges::find(plain, linear, &TracedValue::name);
  ASSERT_NE(before, plain.end());
  EXPECT_TRUE(agree(before->tensor, floats({1, 2, 1, 2}, {1, -2, -2, -6})));
}

TEST(Trace, SeesInsideDepthFirstGroups) {
  constexpr Index image_bytes = Index{16} * 512 * 512 * 4;
  Builder net;
  Names names{net.conv(net.random_input({1, 1, 512, 512}), {16, 1, 1, 1})};
  names.push_back(net.op("MaxPool", {names[0]}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}}));
  net.output(names.emplace_back(net.conv(names[1], {1, 16, 1, 1})));
  Session session = checked(checked(net.model().plan({.threads = 1})).session());
  ASSERT_LT(session.plan().memory().arena, image_bytes / 2);

  std::map<std::string, Tensor> traced;
  for (const TracedValue& value : checked(session.trace(net.samples()))) traced[value.name] = value.tensor;
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], traced[names[2]]));
  net.output(names[1]);
  EXPECT_TRUE(agree(net.run()[1], traced[names[1]]));
}

TEST(Trace, CountsTheLayersInsideAnIf) {
  Builder net;
  const Name x = net.input(floats({1}, {2}));
  Builder branch = Builder::nested(1);
  branch.output(branch.op("Neg", {x}));
  const Name any = net.op("Cast", {x}, {{"to", static_cast<int>(DataType::boolean)}});
  net.output(net.op("Abs", {net.op("If", {any}, {{"then_branch", branch}, {"else_branch", branch}})}));
  const Plan plan = checked(net.model().plan());
  const std::vector<TracedValue> values = trace_of(net);
  ASSERT_EQ(values.size(), 3U);
  EXPECT_TRUE(agree(values[1].tensor, floats({1}, {-2})));
  EXPECT_EQ(plan.layers()[values[2].layer].op, "Abs");
}

}  // namespace
}  // namespace tilefold::test
