// Integer convolution over three axes, against its definition.
#include <algorithm>
#include <cmath>

#include <tilefold/cpu.hpp>

#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

/// A random layer, and its sums.
struct ByteVolume {
  Builder net;
  Shape input, filter, output, strides, dilations, pads;
  int groups;
  std::vector<std::uint8_t> x;
  std::vector<std::int8_t> w, w_zeros;
  std::uint8_t x_zero;

  ByteVolume(std::uint64_t seed, Index extra_width)
      : net(19, seed), pads(6), groups(static_cast<int>(net.between(1, 2))) {
    filter = {groups * net.between(1, 9), net.between(1, 5)};
    input = {net.between(1, 2), groups * filter[1]};
    output = {input[0], filter[0]};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      filter.push_back(net.between(1, extra_width > 0 ? 2 : 3));
      strides.push_back(net.between(1, 2));
      dilations.push_back(net.between(1, 2));
      for (const std::size_t side : {axis, axis + 3})
        pads[side] = net.between(0, extra_width > 0 && axis < 2 ? 0 : 2);
      const Index slack = extra_width == 0 ? net.between(0, 2) : axis == 2 ? extra_width : 1;
      input.push_back((filter.back() - 1) * dilations.back() + 1 + slack);
      output.push_back((slack + pads[axis] + pads[axis + 3]) / strides.back() + 1);
    }
    x = draw<std::uint8_t>(input);
    w = draw<std::int8_t>(filter);
    w_zeros = draw<std::int8_t>({filter[0]});
    x_zero = draw<std::uint8_t>({})[0];
  }

  template <class T>
  std::vector<T> draw(const Shape& shape) {
    std::vector<T> values(net.random(shape).values<float>().size());
    for (T& value : values) value = static_cast<T>(net.between(0, 255));
    return values;
  }

  [[nodiscard]] std::vector<Attr> attrs() const {
    return {{"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  [[nodiscard]] std::int32_t sum_at(Index image, Index channel, Index pixel) const {
    const Index place[] = {pixel / output[4] / output[3], pixel / output[4] % output[3], pixel % output[4]};
    const Index taps = filter[2] * filter[3] * filter[4];
    std::int32_t sum = 0;
    for (Index i = 0; i < filter[1] * taps; ++i) {
      const Index tap[] = {i % taps / filter[4] / filter[3], i / filter[4] % filter[3], i % filter[4]};
      Index at = image * input[1] + channel / (filter[0] / groups) * filter[1] + i / taps;
      bool inside = true;
      for (std::size_t axis = 0; axis < 3; ++axis) {
        const Index position = place[axis] * strides[axis] + tap[axis] * dilations[axis] - pads[axis];
        inside = inside && position >= 0 && position < input[2 + axis];
        at = at * input[2 + axis] + position;
      }
      if (inside) sum += (x[at] - x_zero) * (w[channel * filter[1] * taps + i] - w_zeros[channel]);
    }
    return sum;
  }

  /// Each element is `finish(sum, channel)`.
  template <class Finish>
  [[nodiscard]] Tensor expected(const Finish& finish) const {
    std::vector<decltype(finish(0, 0))> values;
    for (Index plane = 0; plane < output[0] * output[1]; ++plane) {
      for (Index pixel = 0; pixel < output[2] * output[3] * output[4]; ++pixel)
        values.push_back(finish(sum_at(plane / output[1], plane % output[1], pixel), plane % output[1]));
    }
    return Tensor::own(output, std::move(values));
  }

  Name add_sums() {
    return net.op("ConvInteger",
                  {net.input(Tensor::own(input, x)), net.constant(Tensor::own(filter, w)),
                   net.constant(Tensor::own<std::uint8_t>({}, {x_zero})),
                   net.constant(Tensor::own({filter[0]}, w_zeros))},
                  attrs());
  }
};

TEST(IntegerVolume, SumsAreExact) {
  const CpuInfo cpu = checked(cpu_info());
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    ByteVolume layer(seed, seed <= 2 ? 1500 : 0);
    const Tensor expected = layer.expected([](std::int32_t sum, Index) { return sum; });
    EXPECT_TRUE(agree(layer.net.result(layer.add_sums()), expected)) << "seed " << seed;
    for (const std::string& isa : cpu.available)
      EXPECT_TRUE(agree(layer.net.run({.threads = 3, .isa = isa})[0], expected)) << isa << ", seed " << seed;
  }
}

TEST(IntegerVolume, TakesScalesAResidualAndAnActivation) {
  ByteVolume layer(7, 0);
  Builder& net = layer.net;
  const Name scaled = net.op("Mul", {net.op("Cast", {layer.add_sums()}, {{"to", 1}}), net.scalar(-0.5F)});
  const Name residual =
      net.input(layer.expected([](std::int32_t sum, Index) { return static_cast<float>(sum); }));
  const Tensor y = net.result(net.op("Relu", {net.op("Add", {scaled, residual})}));
  EXPECT_TRUE(says(net.steps(), {"IntegerConv+Add+Relu"}));
  EXPECT_TRUE(agree(
      y, layer.expected([](std::int32_t sum, Index) { return static_cast<float>(std::max(sum, 0)) / 2; })));
}

TEST(IntegerVolume, QLinearConvIsOneIntegerLayer) {
  ByteVolume layer(5, 0);
  Builder& net = layer.net;
  const Index channels = layer.filter[0];
  std::vector<std::int32_t> bias;
  for (Index channel = 0; channel < channels; ++channel)
    bias.push_back(static_cast<std::int32_t>(net.between(-9999, 9999)));
  const Name zero = net.constant(Tensor::own<std::uint8_t>({}, {layer.x_zero}));
  const Tensor y = net.result(net.op("QLinearConv",
                                     {net.input(Tensor::own(layer.input, layer.x)), net.scalar(0.5F), zero,
                                      net.constant(Tensor::own(layer.filter, layer.w)), net.scalar(0.25F),
                                      net.constant(Tensor::own({channels}, layer.w_zeros)), net.scalar(128),
                                      zero, net.constant(Tensor::own({channels}, bias))},
                                     layer.attrs()));
  EXPECT_TRUE(says(net.steps(), {"IntegerConv+QuantizeLinear"}));
  EXPECT_TRUE(agree(y, layer.expected([&](std::int32_t sum, Index channel) {
    return static_cast<std::uint8_t>(
        std::clamp(std::nearbyint((sum + bias[channel]) / 1024.0) + layer.x_zero, 0.0, 255.0));
  })));
}

TEST(IntegerVolume, RefusalsNameTheCause) {
  const auto bytes = [](const Shape& shape) {
    return Tensor::own(shape, std::vector<std::uint8_t>(counting(shape).values<float>().size()));
  };
  const Tensor x = bytes({1, 2, 2, 2, 2});
  expect_refusal("ConvInteger", {bytes({1, 1, 1, 1, 1, 1}), bytes({1, 1, 1, 1, 1, 1})}, {},
                 "1 to 3 spatial axes");
  expect_refusal("ConvInteger", {x, bytes({1, 2, 1, 1})}, {}, "do not suit");
  expect_refusal("ConvInteger", {x, bytes({1, 3, 1, 1, 1})}, {}, "2 channels");
  expect_refusal("ConvInteger", {x, bytes({3, 1, 1, 1, 1})}, {{"group", 2}}, "'group'");
  expect_refusal("ConvInteger", {x, bytes({1, 2, 3, 1, 1})}, {}, "does not fit");
  expect_refusal("ConvInteger", {x, bytes({1, 2, 1, 1, 1})}, {{"kernel_shape", Shape{2, 1, 1}}},
                 "'kernel_shape'");
  expect("ConvInteger", {bytes({0, 2, 2, 2, 2}), bytes({1, 2, 1, 1, 1})}, {},
         Tensor::own<std::int32_t>({0, 1, 2, 2, 2}, {}));
}

}  // namespace
}  // namespace tilefold::test
