#include "support/builder.hpp"

namespace tilefold::test {
namespace {

TEST(DecomposedLogSoftmax, IsFusedOnlyAlongOneAxis) {
  const auto is_fused = [](const Shape& peak_axes, const Shape& sum_axes) {
    Builder net(18);
    const Name x = net.random_input({3, 4, 5});
    const Name d = net.op("Sub", {x, net.op("ReduceMax", {x, net.list(peak_axes)})});
    const Name sum = net.op("ReduceSum", {net.op("Exp", {d}), net.list(sum_axes)});
    net.result(net.op("Sub", {d, net.op("Log", {sum})}));
    return net.steps() == "LogSoftmax";
  };
  EXPECT_TRUE(is_fused({1}, {1}));
  EXPECT_TRUE(is_fused({-1}, {2}));
  EXPECT_FALSE(is_fused({0}, {1}));
  EXPECT_FALSE(is_fused({1, 2}, {1, 2}));
}

}  // namespace
}  // namespace tilefold::test
