// ONNX's backend tests give each operator planar inputs that are not empty. These tests vary both.
#include "support/allocations.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

constexpr Index depth = 11, height = 6, width = 7;

/// A node on an image, whose other inputs are constant.
struct Case {
  const char* op;
  std::vector<Tensor> constants{};
  std::vector<Attr> attrs{};
  bool needs_an_image = false;

  Name add_to(Builder& net, const Name& x) const {
    Names inputs{x};
    for (const Tensor& tensor : constants) inputs.push_back(net.constant(tensor));
    return net.op(op, inputs, attrs);
  }
};

std::vector<Case> cases(Index batch) {
  Builder source;
  const Tensor gains = source.random({depth});
  const Tensor two = integers({}, {2});
  const Shape kernel{3, 2};
  std::vector<Case> all{
      {"ArgMax", {}, {{"axis", 1}}},
      {"ArgMax", {}, {{"axis", 1}, {"keepdims", 0}}},
      {"ArgMin", {}, {{"axis", 2}}},
      {"CenterCropPad", {list({13, 3})}, {{"axes", Shape{1, 3}}}},
      {"Compress", {typed<std::uint8_t>(DataType::boolean, {1, 0, 1})}, {{"axis", 1}}},
      {"CumSum", {two}},
      {"GridSample", {source.random({batch, 3, 4, 2}, -1.5, 1.5)}},
      {"GridSample",
       {source.random({batch, 3, 4, 2}, -3, 3)},
       {{"mode", "cubic"}, {"padding_mode", "reflection"}}},
      {"GroupNormalization", {gains, gains}, {{"num_groups", 1}}},
      {"InstanceNormalization", {gains, gains}},
      {"LRN", {}, {{"size", 4}, {"alpha", 0.5}}},
      {"LessOrEqual", {source.random({depth, 1, 1})}},
      {"LpPool", {}, {{"kernel_shape", kernel}}},
      {"MaxRoiPool", {floats({1, 5}, {1, 1, 0, 6, 4})}, {{"pooled_shape", kernel}}, true},
      {"Mean", {source.random({width})}},
      {"Mod", {row({0.25})}, {{"fmod", 1}}},
      {"QuantizeLinear", {source.random({depth}, 0.01F, 0.02F)}},
      {"RoiAlign",
       {floats({1, 4}, {-1, 1, 5, 7}), list({1})},
       {{"output_height", 2}, {"output_width", 3}},
       true},
      {"ScatterND", {integers({1, 4}, {1, 2, 3, 4}), row({5})}, {{"reduction", "add"}}, true},
      {"GatherND", {integers({1, 2}, {1, -2})}, {}, true},
      {"TopK", {list({3})}, {{"axis", 1}}},
      {"Trilu", {two}},
  };
  for (const char* op : {"ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceProd", "ReduceSumSquare"}) {
    all.push_back({op, {list({1})}});
    all.push_back({op, {list({2, 3})}});
  }
  for (const char* op : {"Elu", "GlobalLpPool", "Hardmax", "IsNaN", "LogSoftmax", "LpNormalization",
                         "MeanVarianceNormalization", "Mish", "Sign", "Sin", "Softsign"}) {
    all.push_back({op});
  }
  return all;
}

/// Part of a wider image, channels-last if asked.
Name strided_image(Builder& net, Index batch, bool channels_last, Index step) {
  const Index all = depth * step + 3;
  Name x =
      net.random_input(channels_last ? Shape{batch, height, width, all} : Shape{batch, all, height, width});
  if (channels_last) x = net.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}});
  return net.op("Slice", {x, net.list({2}), net.list({all - 1}), net.list({1}), net.list({step})});
}

TEST(AnyLayout, StridesChangeNoResult) {
  for (const Case& node : cases(2)) {
    for (const int variant : {0, 1, 2, 3}) {
      Builder net(21);
      const Name x = strided_image(net, 2, variant % 2 == 1, 1 + variant / 2);
      // Joining makes the node write into part of a larger value, too.
      net.output(
          net.op("Concat", {node.add_to(net, x), node.add_to(net, net.op("Neg", {x}))}, {{"axis", 1}}));
      EXPECT_TRUE(agree(net.run({.threads = 2}), net.run({.optimize = false}))) << node.op << " " << variant;
    }
  }
}

TEST(AnyLayout, AnEmptyBatchGivesAnEmptyResult) {
  for (const Case& node : cases(0)) {
    Builder net(21);
    net.output(node.add_to(net, strided_image(net, 0, true, 1)));
    if (node.needs_an_image) {
      EXPECT_TRUE(says(net.error(), {std::string("my") + node.op}));
    } else {
      EXPECT_EQ(net.run()[0].shape()[0], 0) << node.op;
    }
  }
}

TEST(AnyLayout, RunsAllocateNothing) {
  Builder net(21);
  const Name x = strided_image(net, 2, true, 1);
  for (const Case& node : cases(2)) net.output(node.add_to(net, x));
  Session session = checked(checked(net.model().plan({.threads = 1})).session());
  const std::size_t before = allocation_count();
  const bool ran = static_cast<bool>(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace tilefold::test
