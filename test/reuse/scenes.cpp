#include "reuse/scenes.hpp"

#include <algorithm>

namespace tilefold::test {

void Picture::scribble(Builder& random) {
  const Index image = random.between(0, shape[0] - 1);
  const Index channel = random.between(0, shape[1] - 1);
  const Index top = random.between(0, shape[2] - 1);
  const Index left = random.between(0, shape[3] - 1);
  for (Index y = top; y < std::min(top + 2, shape[2]); ++y) {
    for (Index x = left; x < std::min(left + 2, shape[3]); ++x) {
      at(image, channel, y, x) = random.random({1}).values<float>()[0];
    }
  }
}

Picture flat_picture(Builder& random, const Shape& shape) {
  Picture picture(random.random(shape));
  for (Index i = 0; i < std::ssize(picture.values); ++i) {
    const Index channel = i / (shape[2] * shape[3]) % shape[1];
    const bool corner = i % shape[3] < 3 && i / shape[3] % shape[2] < 3;
    if (!corner) picture.values[static_cast<std::size_t>(i)] = 0.5F - static_cast<float>(channel % 5) / 4;
  }
  return picture;
}

Model small_network() {
  Builder b;
  const Attr same("pads", Shape{1, 1, 1, 1});
  const Name x = b.input(b.random({1, 3, 8, 8}), {-1, 3, -1, -1});
  b.output(b.conv(b.op("Relu", {b.conv(x, {32, 3, 3, 3}, {same})}), {32, 32, 3, 3}, {same}));
  return b.model();
}

Builder varied_network(const Shape& shape) {
  Builder b;
  const Attr same("pads", Shape{1, 1, 1, 1});
  const Attr halve("strides", Shape{2, 2});
  const Name first = b.op("Relu", {b.conv(b.random_input(shape), {16, shape[1], 3, 3}, {same})});
  const Name block = b.op("Relu", {b.op("Add", {b.conv(first, {16, 16, 3, 3}, {same}), first})});
  const Name pooled = b.op("MaxPool", {block}, {{"kernel_shape", Shape{3, 3}}, halve, same});
  const Names halves = b.split(pooled, {8, 8}, 1);
  const Name branch = b.conv(b.conv(halves[1], {8, 8, 1, 1}), {8, 1, 3, 3}, {same, {"group", 8}});
  const Name joined = b.op("Concat", {halves[0], branch}, {{"axis", 1}});
  const Name mixed = b.op("Mul", {b.op("Tanh", {joined}), b.op("Sub", {pooled, b.weights({16, 1, 1})})});
  const Name padded = b.op("Pad", {mixed, b.list({0, 0, 1, 2, 0, 0, 1, 0})});
  const Name smooth =
      b.op("AveragePool", {padded}, {{"kernel_shape", Shape{2, 2}}, {"count_include_pad", 0}});
  const Name gate = b.op("Sigmoid", {b.op("GlobalAveragePool", {smooth})});
  b.output(b.conv(smooth, {8, 8, 3, 3}, {{"group", 2}, {"dilations", Shape{2, 1}}, same}));
  b.output(b.conv(b.op("Mul", {smooth, gate}), {8, 16, 1, 1}));
  b.output(b.conv(b.op("Transpose", {mixed}, {{"perm", Shape{0, 1, 3, 2}}}), {8, 16, 3, 3}, {halve}));
  return b;
}

Options with_reuse(ReuseMode mode, float tolerance, bool adaptive) {
  return {.threads = 1, .reuse = {.mode = mode, .tolerance = tolerance, .adaptive = adaptive}};
}

Session open(const Model& model, const Options& options) {
  return checked(checked(model.plan(options)).session());
}

Tensor step(Session& session, const Tensor& input) {
  return Picture(checked(session.run(input))[0]).tensor();
}

LayerReuse totals(const Session& session) {
  LayerReuse total;
  for (const LayerReuse& layer : checked(session.reuse_statistics())) {
    total.runs += layer.runs;
    total.runs_aside += layer.runs_aside;
    total.tiles += layer.tiles;
    total.hits += layer.hits;
    total.bytes += layer.bytes;
  }
  return total;
}

}  // namespace tilefold::test
