// Transposed, three-dimensional, deformable and pre-fused convolutions, against their definitions.
#include <cmath>

#include <tilefold/cpu.hpp>

#include "core/arithmetic.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

Shape position_in(const Shape& sizes, Index index) {
  Shape position(sizes.size());
  for (std::size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis])
    position[axis] = index % sizes[axis];
  return position;
}

/// Negative outside.
Index index_in(const Shape& sizes, const Shape& position) {
  Index index = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= sizes[axis]) return -1;
    index = index * sizes[axis] + position[axis];
  }
  return index;
}

Shape joined(Shape first, const Shape& second) {
  for (const Index size : second) first.push_back(size);
  return first;
}

/// A convolution from a wide image to a narrow one. A transposed one goes the other way.
struct Geometry {
  Geometry(Builder& net, std::size_t rank) : batch(net.between(1, 2)), groups(net.between(1, 3)) {
    const bool depthwise = net.between(0, 4) == 0;
    wide_channels = depthwise ? 1 : net.between(1, 10);
    narrow_channels = depthwise ? 1 : net.between(1, 10);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const bool ignored = net.between(0, 3) == 0;
      const auto pick = [&](Index low, Index high) { return ignored ? low : net.between(low, high); };
      kernel.push_back(pick(1, rank == 3 ? 3 : 4));
      strides.push_back(pick(1, 3));
      dilations.push_back(pick(1, 2));
      before.push_back(pick(0, 2));
      after.push_back(pick(0, 1));
      extra.push_back(net.between(0, strides[axis] - 1));
      narrow.push_back(net.between(4, rank == 1 ? 400 : 5));
      wide.push_back((narrow[axis] - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 +
                     extra[axis] - before[axis] - after[axis]);
    }
  }

  /// Gives each pixel of the wide image exactly one tap.
  void make_tiled() {
    groups = 1;
    strides = kernel;
    dilations = Shape(kernel.size(), 1);
    before = after = extra = Shape(kernel.size(), 0);
    for (std::size_t axis = 0; axis < kernel.size(); ++axis) wide[axis] = narrow[axis] * kernel[axis];
  }

  [[nodiscard]] Shape wide_shape() const { return joined({batch, groups * wide_channels}, wide); }
  [[nodiscard]] Shape narrow_shape() const { return joined({batch, groups * narrow_channels}, narrow); }
  [[nodiscard]] Shape filter_shape() const {
    return joined({groups * narrow_channels, wide_channels}, kernel);
  }
  [[nodiscard]] std::vector<Attr> attributes(std::vector<Attr> more = {}) const {
    more.insert(more.end(), {{"group", static_cast<int>(groups)},
                             {"strides", strides},
                             {"dilations", dilations},
                             {"pads", joined(before, after)}});
    return more;
  }

  /// One product of a weight and a pixel.
  struct Link {
    Index image, wide_channel, tap, narrow_pixel;
    Index wide_plane, narrow_element, weight;
    Shape wide_position;
  };

  template <class Visit>
  void for_each_link(const Visit& visit) const {
    const Index taps = checked_product(kernel);
    const Index pixels = checked_product(narrow);
    const Index outputs = groups * narrow_channels;
    for (Index pair = 0; pair < taps * pixels; ++pair) {
      Link link{0, 0, pair % taps, pair / taps, 0, 0, 0, position_in(narrow, pair / taps)};
      const Shape tap = position_in(kernel, link.tap);
      for (std::size_t axis = 0; axis < tap.size(); ++axis) {
        Index& at = link.wide_position[axis];
        at = at * strides[axis] + tap[axis] * dilations[axis] - before[axis];
      }
      for (Index plane = 0; plane < batch * outputs; ++plane) {
        for (Index channel = 0; channel < wide_channels; ++channel) {
          link.image = plane / outputs;
          link.wide_channel = plane % outputs / narrow_channels * wide_channels + channel;
          link.wide_plane = (link.image * groups * wide_channels + link.wide_channel) * checked_product(wide);
          link.narrow_element = plane * pixels + link.narrow_pixel;
          link.weight = (plane % outputs * wide_channels + channel) * taps + link.tap;
          visit(link);
        }
      }
    }
  }

  Index batch, groups, wide_channels, narrow_channels;
  Shape kernel, strides, dilations, before, after, extra, narrow, wide;
};

float at(const Tensor& tensor, Index index) {
  return tensor.values<float>()[static_cast<std::size_t>(index)];
}

std::vector<float> spread(const Tensor& bias, const Shape& shape) {
  const Index count = checked_product(shape);
  std::vector<float> values(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i) values[i] = at(bias, i / (count / shape[0] / shape[1]) % shape[1]);
  return values;
}

/// Checks the layer alone, and with an epilogue that must join it, on each ISA and for any number of threads.
void expect_layer(Builder net, const Name& layer, const Tensor& expected) {
  EXPECT_TRUE(agree(Builder(net).result(layer), expected));
  const Index channels = expected.shape()[1];
  const Name residual = net.random_input(expected.shape());
  const Tensor fused =
      net.result(net.op("Relu", {net.op("Add", {net.batch_norm(layer, channels), residual})}));
  // A ConvTranspose into very few channels becomes a Conv, whose output is shuffled before its epilogue.
  const bool is_shuffled = net.steps().find("Conv BatchNormalization") != std::string::npos && channels <= 12;
  EXPECT_TRUE(
      says(net.steps(), {is_shuffled ? "BatchNormalization+Add+Relu" : "+BatchNormalization+Add+Relu"}));
  EXPECT_TRUE(agree(net.run({.threads = 1}), net.run({.threads = 3}), 0));
  const CpuInfo cpu = checked(cpu_info());
  for (const std::string& isa : cpu.available) EXPECT_TRUE(agree(net.run({.isa = isa})[0], fused)) << isa;
}

TEST(ConvTranspose, FollowsItsDefinition) {
  for (std::size_t seed = 0; seed < 72; ++seed) {
    SCOPED_TRACE(seed);
    Builder net(19, seed);
    Geometry layer(net, 1 + seed % 3);
    if (seed >= 60) layer.make_tiled();
    const Tensor x = net.random(layer.narrow_shape());
    const Tensor w = net.random(layer.filter_shape());
    const Tensor b = net.random({layer.wide_shape()[1]});
    std::vector<float> y = spread(b, layer.wide_shape());
    layer.for_each_link([&](const Geometry::Link& link) {
      const Index pixel = index_in(layer.wide, link.wide_position);
      if (pixel >= 0) y[link.wide_plane + pixel] += at(x, link.narrow_element) * at(w, link.weight);
    });
    const Name result = net.op("ConvTranspose", {net.input(x), net.constant(w), net.constant(b)},
                               layer.attributes({{"output_padding", layer.extra}}));
    expect_layer(net, result, floats(layer.wide_shape(), y));
  }
}

TEST(ConvTranspose, GivesEveryTapItsChannelsSlope) {
  Builder net;
  const Name wide = net.op(
      "ConvTranspose", {net.input(floats({1, 1, 2}, {1, -1})), net.constant(floats({1, 2, 2}, {1, 2, 3, 4}))},
      {{"strides", Shape{2}}});
  const Tensor y = net.result(net.op("PRelu", {wide, net.constant(floats({2, 1}, {10, 100}))}));
  EXPECT_TRUE(agree(y, floats({1, 2, 4}, {1, 2, -10, -20, 3, 4, -300, -400})));
  EXPECT_TRUE(says(net.steps(), {"ConvTranspose+PRelu"}));
}

TEST(ConvTranspose, WorksOutItsPadding) {
  const auto layer = [](std::vector<Attr> attrs) {
    Builder net;
    attrs.emplace_back("strides", Shape{2});
    net.output(net.op("ConvTranspose",
                      {net.input(floats({1, 1, 2}, {1, 10})), net.input(floats({1, 1, 3}, {1, 2, 3}))},
                      attrs));
    return net;
  };
  const auto expect = [&](const std::vector<Attr>& attrs, const std::vector<float>& values) {
    EXPECT_TRUE(agree(layer(attrs).run()[0], floats({1, 1, std::ssize(values)}, values)));
  };
  expect({{"auto_pad", "VALID"}}, {1, 2, 13, 20, 30});
  expect({{"auto_pad", "SAME_UPPER"}}, {1, 2, 13, 20});
  expect({{"auto_pad", "SAME_LOWER"}}, {2, 13, 20, 30});
  expect({{"output_shape", Shape{2}}}, {13, 20});
  expect({{"output_shape", Shape{2}}, {"auto_pad", "SAME_UPPER"}}, {2, 13});
  expect({{"output_shape", Shape{1, 1, 6}}}, {1, 2, 13, 20, 30, 0});
  EXPECT_TRUE(says(layer({{"pads", Shape{3, 3}}}).error(), {"myConvTranspose", "size -1"}));
  EXPECT_TRUE(says(layer({{"group", 2}}).error(), {"myConvTranspose", "'group'"}));
}

TEST(Conv, FollowsItsDefinitionInThreeDimensions) {
  for (std::size_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Builder net(19, seed);
    const Geometry layer(net, 3);
    const Tensor x = net.random(layer.wide_shape());
    const Tensor w = net.random(layer.filter_shape());
    const Tensor b = net.random({layer.narrow_shape()[1]});
    std::vector<float> y = spread(b, layer.narrow_shape());
    layer.for_each_link([&](const Geometry::Link& link) {
      const Index pixel = index_in(layer.wide, link.wide_position);
      if (pixel >= 0) y[link.narrow_element] += at(x, link.wide_plane + pixel) * at(w, link.weight);
    });
    const Name result = net.op("Conv", {net.input(x), net.constant(w), net.constant(b)}, layer.attributes());
    expect_layer(net, result, floats(layer.narrow_shape(), y));
  }
}

TEST(Pools, FollowTheirDefinitionInAnyRankAndWithFewChannels) {
  for (std::size_t seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    Builder net(19, seed);
    Geometry layer(net, 1 + seed % 3);
    layer.groups = seed % 4 == 0 ? 17 : layer.groups;
    layer.wide_channels = layer.narrow_channels = 1;
    const Tensor x = net.random(layer.wide_shape());
    const auto count = static_cast<std::size_t>(checked_product(layer.narrow_shape()));
    std::vector<float> largest(count, -INFINITY), means(count);
    layer.for_each_link([&](const Geometry::Link& link) {
      const Index pixel = index_in(layer.wide, link.wide_position);
      if (pixel < 0) return;
      largest[link.narrow_element] = std::max(largest[link.narrow_element], at(x, link.wide_plane + pixel));
      means[link.narrow_element] +=
          at(x, link.wide_plane + pixel) / static_cast<float>(checked_product(layer.kernel));
    });
    if (std::ranges::min(largest) == -INFINITY) continue;  // a window that holds only padding has no maximum
    std::vector<Attr> attributes = layer.attributes();
    attributes.front() = {"kernel_shape", layer.kernel};  // in place of the groups
    const Name input = net.input(x);
    const Name maxima = net.op("MaxPool", {input}, attributes);
    EXPECT_TRUE(agree(Builder(net).result(maxima), floats(layer.narrow_shape(), largest), 0));
    attributes.emplace_back("count_include_pad", 1);
    EXPECT_TRUE(
        agree(net.result(net.op("AveragePool", {input}, attributes)), floats(layer.narrow_shape(), means)));
  }
}

TEST(DeformConv, FollowsItsDefinition) {
  for (std::size_t seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    Builder net(19, seed);
    const Geometry layer(net, seed == 0 ? 3 : 1 + seed % 2);
    const Index rank = std::ssize(layer.kernel);
    const Index taps = checked_product(layer.kernel);
    const Index pixels = checked_product(layer.narrow);
    const Index offset_groups = layer.wide_channels;
    const bool complete = seed % 3 != 0;
    const Tensor x = net.random(layer.wide_shape());
    const Tensor w = net.random(layer.filter_shape());
    const Tensor b = net.random({layer.narrow_shape()[1]}, 0, complete ? 1 : 0);
    const Tensor offsets =
        net.random(joined({layer.batch, offset_groups * taps * rank}, layer.narrow), -2, 2);
    const Tensor mask =
        net.random(joined({layer.batch, offset_groups * taps}, layer.narrow), complete ? 0 : 1, 1);
    std::vector<float> y = spread(b, layer.narrow_shape());
    layer.for_each_link([&](const Geometry::Link& link) {
      const Index plane = (link.image * offset_groups + link.wide_channel / layer.groups) * taps + link.tap;
      for (Index corner = 0; corner < 1 << rank; ++corner) {
        Shape position = link.wide_position;
        float weight = at(w, link.weight) * at(mask, plane * pixels + link.narrow_pixel);
        for (Index axis = 0; axis < rank; ++axis) {
          const float offset = at(offsets, (plane * rank + axis) * pixels + link.narrow_pixel);
          const float step = std::floor(offset) + static_cast<float>((corner >> axis) % 2);
          position[axis] += static_cast<Index>(step);
          weight *= 1 - std::abs(offset - step);
        }
        const Index pixel = index_in(layer.wide, position);
        if (pixel >= 0) y[link.narrow_element] += at(x, link.wide_plane + pixel) * weight;
      }
    });
    Names inputs{net.input(x), net.constant(w), net.input(offsets)};
    if (complete) inputs.insert(inputs.end(), {net.constant(b), net.input(mask)});
    const Name result =
        net.op("DeformConv", inputs, layer.attributes({{"offset_group", static_cast<int>(offset_groups)}}));
    expect_layer(net, result, floats(layer.narrow_shape(), y));
  }
}

TEST(DeformConv, AWildOffsetReadsNothing) {
  Builder net;
  const Name x = net.input(floats({1, 1, 4}, {1, 2, 3, 4}));
  const Name offsets = net.input(floats({1, 1, 4}, {NAN, 1e30F, -INFINITY, -0.5}));
  EXPECT_TRUE(agree(net.result(net.op("DeformConv", {x, net.constant(floats({1, 1, 1}, {2})), offsets})),
                    floats({1, 1, 4}, {0, 0, 0, 7})));
}

TEST(FusedConv, AddsItsResidualBeforeItsActivation) {
  const auto plan = [](const char* activation, const std::vector<float>& parameters) {
    Builder net;
    const Name x = net.input(counting({1, 1, 1, 3}));
    std::string numbers = field(1, "activation_params") + field(20, 6);
    for (const float number : parameters) numbers += float_field(7, number);
    net.append(field(1, field(4, "FusedConv") + field(7, "com.microsoft") + field(1, x) +
                            field(1, net.constant(floats({1, 1, 1, 1}, {2}))) +
                            field(1, net.constant(floats({1}, {-4}))) + field(1, x) + field(2, "y") +
                            field(5, Attr("activation", activation).bytes) + field(5, numbers)));
    net.output("y");
    return checked(load_bytes(net.file() + field(8, field(1, "com.microsoft") + field(2, 1)))).plan();
  };
  const auto expect = [&](const char* activation, const std::vector<float>& parameters,
                          const std::vector<float>& values) {
    Session session = checked(checked(plan(activation, parameters)).session());
    EXPECT_TRUE(agree(checked(session.run(counting({1, 1, 1, 3})))[0], floats({1, 1, 1, 3}, values)));
    EXPECT_EQ(session.plan().layers().size(), 1U);
  };
  expect("Relu", {}, {0, 0, 2});
  expect("LeakyRelu", {0.5}, {-2, -0.5, 2});
  expect("Clip", {-3, 1}, {-3, -1, 1});
  expect("HardSigmoid", {0.25, 0.75}, {0, 0.5, 1});
  EXPECT_TRUE(says(plan("Mish", {}).error(), {"FusedConv", "'activation'"}));
}

}  // namespace
}  // namespace tilefold::test
