// Random graphs of every layer that computes regions, run in groups and without them.
#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/groups/group.hpp"
#include "runtime/groups/planner.hpp"
#include "support/float16.hpp"
#include "support/planning.hpp"

namespace tilefold::test {
namespace {

/// Each layer reads one of the latest images, so that many have several readers.
class ImageGraph : public Builder {
 public:
  /// Without `may_round`, it has nothing whose fusion would round differently.
  ImageGraph(std::uint64_t seed, Range heights, bool may_round, Range widths = {5, 14})
      : Builder(19, seed), may_round_(may_round) {
    const Shape shape{between(1, 3) / 2 + 1, between(1, 9), between(heights.begin, heights.end),
                      between(widths.begin, widths.end)};
    images_.push_back({random_input(shape), shape});
    images_.push_back(convolved(images_[0], between(8, 12)));
    for (Index layers = between(3, 8); layers > 0; --layers) {
      const Index back = images_.size() > 2 && between(0, 4) == 0 ? 2 : 1;
      if (back == 2) output(images_.back().name);
      images_.push_back(next(images_[images_.size() - back]));
    }
    output(convolved(images_.back(), 1).name);
  }

  /// Whether it quantizes values that the unoptimised mode rounds differently.
  bool amplifies_rounding = false;

 private:
  struct Image {
    Name name;
    Shape shape;
  };

  /// With fewer than 8, the unoptimised mode would read an image where it lies, which Winograd cannot.
  Index channels() { return between(may_round_ ? 2 : 8, 20); }

  Image next(Image x) {
    const bool may_grow = x.shape[2] < 2 * images_[0].shape[2] && x.shape[3] < 30;
    switch (between(0, 15)) {
      case 0: return slid(x);
      case 1: return pooled(x);
      case 2:
      case 3: return residual(x);
      case 4: return concatenated(x);
      case 5: return shuffled(x);
      case 6: return padded(x);
      case 7: return resized(x, may_grow);
      case 8: return may_grow ? enlarged(x) : pooled(x);
      case 9: return quantized(x);
      case 10: return {op("Elu", {op("Atan", {x.name})}), x.shape};
      case 11: return {op("Mul", {x.name, weights({1, 1, x.shape[2], 1})}), x.shape};
      case 12:
      case 13: return viewed(x);
      default: return convolved(x, channels());
    }
  }

  /// Keeps the image's size. Most of these suit Winograd.
  Image convolved(Image x, Index outputs) {
    const Index pad = std::array<Index, 4>{0, 1, 1, 2}[between(0, 3)];
    x.name = conv(x.name, {outputs, x.shape[1], 2 * pad + 1, 2 * pad + 1}, {{"pads", Shape(4, pad)}});
    x.shape[1] = outputs;
    if (between(0, 1) == 0) x.name = op("Relu", {x.name});
    return x;
  }

  /// Any window, with bands that lie wholly in the padding.
  std::vector<Attr> window(Shape& shape, Index size, Index most_padding, Index dilation) {
    const Index stride = between(1, shape[2] > 30 ? 3 : 1);
    const Shape pads{between(0, most_padding), 1, shape[2] < 8 ? most_padding : between(0, most_padding), 1};
    shape[2] = (shape[2] + pads[0] + pads[2] - (size - 1) * dilation - 1) / stride + 1;
    return {{"strides", Shape{stride, 1}},
            {"pads", pads},
            {"dilations", Shape{dilation, 1}},
            {"kernel_shape", Shape{size, 3}}};
  }

  /// A dense, depthwise or grouped layer's attributes and the shape of its weights.
  std::pair<std::vector<Attr>, Shape> filter(Shape& shape, Index size) {
    std::vector<Attr> attrs = window(shape, size, 6, between(1, 2));
    const Index groups = std::array<Index, 3>{1, shape[1], 2 - shape[1] % 2}[between(0, 2)];
    const Index inputs = shape[1] / groups;
    if (groups == 1) shape[1] = channels();
    attrs.emplace_back("group", static_cast<int>(groups));
    return {attrs, {shape[1], inputs, size, 3}};
  }

  Image slid(Image x) {
    const auto [attrs, sizes] = filter(x.shape, between(1, 4));
    return {conv(x.name, sizes, attrs), x.shape};
  }

  Image pooled(Image x) {
    const std::vector<Attr> attrs = window(x.shape, between(2, x.shape[2] > 8 ? 4 : 2), 1, 1);
    if (between(0, 1) == 0) return {op("AveragePool", {x.name}, attrs), x.shape};
    const Name pooled = x.name + "pooled" + std::to_string(images_.size());
    node("MaxPool", {x.name}, {pooled, pooled + "unread indices"}, attrs);
    return {pooled, x.shape};
  }

  /// Views whose rows are not those of their root, and which a row buffer therefore cannot serve.
  Image viewed(Image x) {
    const Index axis = between(2, 3);
    if (x.shape[axis] < 24) {
      const Shape order = x.shape[3] >= 8 ? Shape{0, 3, 2, 1} : Shape{0, 1, 2, 3};
      return {op("Transpose", {x.name}, {{"perm", order}}),
              {x.shape[0], x.shape[order[1]], x.shape[2], x.shape[order[3]]}};
    }
    const Index step = between(1, 2);
    x.name = op("Slice", {x.name, list({1}), list({x.shape[axis]}), list({axis}), list({step})});
    x.shape[axis] = ceil_div(x.shape[axis] - 1, step);
    return x;
  }

  Image residual(const Image& x) {
    const Image branch = convolved(convolved(x, channels()), x.shape[1]);
    return {op(may_round_ ? "Add" : "Max", {branch.name, x.name}), x.shape};
  }

  Image concatenated(Image x) {
    const int axis = static_cast<int>(std::max<Index>(between(-1, x.shape[3] < 20 ? 3 : 1), 1));
    const Image other = convolved(x, axis == 1 ? between(1, 9) : x.shape[1]);
    Names parts{other.name, x.name};
    // A part that is listed twice, or is the input, cannot be written in place.
    if (axis == 1 && between(0, 1) == 0) parts.push_back(other.name);
    x.shape[axis] += other.shape[axis] * (std::ssize(parts) - 1);
    return {op("Concat", parts, {{"axis", axis}}), x.shape};
  }

  /// A unit of ShuffleNet, in which all but the convolution and the shuffle are views.
  Image shuffled(const Image& given) {
    const Index half = channels();
    const Image x = convolved(given, 2 * half);
    const Names halves = split(x.name, {half, half}, 1);
    const Shape& s = x.shape;
    const Name both =
        op("Concat", {halves[0], convolved({halves[1], {s[0], half, s[2], s[3]}}, half).name}, {{"axis", 1}});
    const Name pairs = op("Reshape", {both, list({s[0], 2, half, s[2], s[3]})});
    return {op("Reshape", {op("Transpose", {pairs}, {{"perm", Shape{0, 2, 1, 3, 4}}}), list(s)}), s};
  }

  Image padded(Image x) {
    const char* mode = std::array{"constant", "reflect", "edge", "wrap"}[between(0, 3)];
    const Index least = x.shape[2] > 20 ? -3 : 0;
    const Shape pads{0,
                     mode[0] == 'c' ? between(0, 2) : 0,
                     between(least, 5),
                     between(0, 1),
                     0,
                     0,
                     between(least, 5),
                     between(0, 1)};
    for (std::size_t axis = 0; axis < 4; ++axis) x.shape[axis] += pads[axis] + pads[4 + axis];
    return {op("Pad", {x.name, list(pads), scalar(0.5F)}, {{"mode", mode}}), x.shape};
  }

  Image resized(Image x, bool may_grow) {
    x.shape[2] = between(x.shape[2] / 3 + 1, x.shape[2] * (may_grow ? 2 : 1));
    x.shape[3] += between(0, 3);
    const char* mode = std::array{"nearest", "linear", "cubic"}[between(0, 2)];
    // Interpolation sums in an order that depends on the layout, which the unoptimised mode does not share.
    return {op("Resize", {x.name, "", "", list(x.shape)}, {{"mode", may_round_ ? mode : "nearest"}}),
            x.shape};
  }

  Image enlarged(const Image& given) {
    const Index block = between(2, 3);
    const Image x = convolved(given, block * block * (may_round_ ? between(1, 3) : 8));
    const std::vector<Attr> attrs{{"blocksize", static_cast<int>(block)},
                                  {"mode", between(0, 1) == 0 ? "DCR" : "CRD"}};
    return {op("DepthToSpace", {x.name}, attrs),
            {x.shape[0], x.shape[1] / block / block, x.shape[2] * block, x.shape[3] * block}};
  }

  template <class Byte>
  Name bytes(const Shape& shape, Index low, Index high) {
    std::vector<Byte> levels(static_cast<std::size_t>(checked_product(shape)));
    for (Byte& level : levels) level = static_cast<Byte>(between(low, high));
    return constant(Tensor::own(shape, std::move(levels)));
  }

  /// Two 8-bit layers, perhaps with a pool between them. Scales that are powers of two keep float arithmetic
  /// exact.
  Image quantized(Image x) {
    const auto requantized = [&](const Name& value) {
      const Name scale = scalar(1.0F / 16);
      const Name zero =
          between(0, 1) == 0 ? bytes<std::uint8_t>({}, 100, 150) : bytes<std::int8_t>({}, -20, 20);
      return op("DequantizeLinear", {op("QuantizeLinear", {value, scale, zero}), scale, zero});
    };
    const auto layer = [&](const Shape& sizes, const std::vector<Attr>& attrs) {
      const Name levels = op("DequantizeLinear", {bytes<std::int8_t>(sizes, -9, 9), scalar(1.0F / 32),
                                                  bytes<std::int8_t>({}, 0, 1)});
      x.name = op("Conv", {requantized(x.name), levels}, attrs);
    };
    amplifies_rounding = may_round_;
    const auto [attrs, sizes] = filter(x.shape, Index{1} << between(0, 2));  // not 3, as Winograd would round
    layer(sizes, attrs);
    if (between(0, 1) == 0) x.name = op("MaxPool", {requantized(x.name)}, window(x.shape, 2, 1, 1));
    const Index inputs = std::exchange(x.shape[1], channels());
    layer({x.shape[1], inputs, 1, 1}, {});
    return x;
  }

  bool may_round_;
  std::vector<Image> images_;
};

std::vector<Tensor> run_in_steps(Program& program, const Builder& net, const GroupLimits& limits) {
  program.steps = plan_steps(program, limits);
  program.arena = plan_arena(program.graph, program.steps);
  // NaN shows any row that is read before it is written.
  Buffer poisoned(program.arena.size);
  std::fill_n(poisoned.data(), poisoned.size(), std::byte{0xff});
  Execution execution(program, nullptr, std::move(poisoned));
  std::vector<Tensor> copies;
  for (const Tensor& output : execution.run(net.samples()))
    copies.push_back(floats(output.shape(), {output.values<float>().begin(), output.values<float>().end()}));
  return copies;
}

/// Counts the layers in groups by operator and algorithm, and what else the groups hold.
void count_features(const Program& program, std::map<std::string, int>& seen) {
  for (const Step& step : program.steps) {
    if (!step.group) continue;
    if (program.options.threads > 1) ++seen[step.group->lanes == 1 ? "shared lane" : "own lanes"];
    for (const Group::RowBuffer& buffer : step.group->buffers)
      seen["several writers"] += buffer.writers.size() > 1 ? 1 : 0;
    for (const Group::Stage& stage : step.group->stages) {
      const Node& node = program.node_of(stage.layer);
      const std::string& algorithm = program.layers[stage.layer].info.algorithm;
      ++seen[algorithm.empty() ? node.op : algorithm];
      for (const Group::Buffered& input : stage.inputs) {
        seen["residual"] += input.operand == node.fusion.residual_input ? 1 : 0;
        seen["view"] += input.offset > 0 ? 1 : 0;
      }
    }
  }
}

bool has_group(const Program& program) { return program.steps.size() < program.layers.size(); }

/// Whether a layer can take Winograd along rows depends on its layout, and so on whether the plan is
/// optimised.
bool take_the_same_transforms(const Model& model, Options options) {
  const auto transforms = [&](bool optimize) {
    options.optimize = optimize;
    const Plan plan = checked(model.plan(options));
    std::vector<std::string> found;
    for (const LayerInfo& layer : plan.layers()) {
      if (layer.algorithm.starts_with("winograd")) found.push_back(layer.name + layer.algorithm);
    }
    std::ranges::sort(found);
    return found;
  };
  return transforms(true) == transforms(false);
}

constexpr ConvAlgorithm algorithms[] = {ConvAlgorithm::direct, ConvAlgorithm::im2col,
                                        ConvAlgorithm::winograd_f2, ConvAlgorithm::winograd_f4,
                                        ConvAlgorithm::winograd_f6};

TEST(RandomGroups, ChangeNoBit) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 1; seed <= 120; ++seed) {
    SCOPED_TRACE(seed);
    const bool may_round = seed % 2 == 0;
    const ImageGraph net(seed, {40, 90}, may_round);
    const Options options{.threads = static_cast<int>(seed % 7 % 4 + 1), .conv = algorithms[seed % 5]};
    Program program = compile(load_inside(net), options);

    const std::vector<Tensor> whole = run_in_steps(program, net, {max_size, max_size, max_size});
    ASSERT_EQ(program.steps.size(), program.layers.size());
    // Tiny caches make groups for speed, and no spare memory makes them wherever they save any.
    for (const GroupLimits limits : {GroupLimits{32 << 10, 64 << 10, max_size}, {32 << 10, 64 << 10, 0}}) {
      EXPECT_TRUE(agree(run_in_steps(program, net, limits), whole, 0));
      count_features(program, seen);
    }
    if (!net.amplifies_rounding) {
      const bool is_exact = !may_round && take_the_same_transforms(net.model(), options);
      EXPECT_TRUE(agree(whole, net.run({.conv = options.conv, .optimize = false}), is_exact ? 0 : 1e-4))
          << net.steps();
    }
  }
  for (const char* feature : {"own lanes",
                              "shared lane",
                              "several writers",
                              "residual",
                              "view",
                              "direct",
                              "direct, banded",
                              "im2col",
                              "winograd F(2,3)",
                              "winograd F(4,3)",
                              "winograd F(4,5)",
                              "winograd F(6,3)",
                              "depthwise",
                              "int8 direct",
                              "int8 depthwise",
                              "MaxPool",
                              "AveragePool",
                              "Elu",
                              "Concat",
                              "Pad",
                              "nearest",
                              "linear",
                              "cubic",
                              "DepthToSpace",
                              "Reshape"})
    EXPECT_GE(seen[feature], 2) << feature;
}

TEST(RandomGroups, ChangeNoBitInFloat16) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    const ImageGraph net(seed, {30, 50}, true);
    const Float16Options options({.threads = static_cast<int>(seed % 3 + 1), .conv = algorithms[seed % 4]});
    Program program = compile(load_inside(net), options);
    const std::vector<Tensor> whole = run_in_steps(program, net, {max_size, max_size, max_size});
    EXPECT_TRUE(agree(run_in_steps(program, net, {32 << 10, 64 << 10, 0}), whole, 0));
    count_features(program, seen);
    if (!net.amplifies_rounding) {
      EXPECT_TRUE(agree(whole, net.run({.optimize = false}), 2e-2)) << net.steps();
    }
  }
  for (const char* feature : {"Cast", "direct, float16", "im2col, float16", "depthwise, float16",
                              "winograd F(2,3), float16", "winograd F(4,3), float16"})
    EXPECT_GE(seen[feature], 1) << feature;
}

/// Fills all of the arena that the frame cache does not keep with NaN, which shows any pixel that is read
/// without having been computed.
void poison_unkept(const Program& program, std::span<std::byte> arena) {
  const std::vector before(arena.begin(), arena.end());
  std::memset(arena.data(), 0xff, arena.size());
  for (ValueId id = 0; const Value& value : program.graph.values) {
    const std::size_t offset = program.sparse.arena.offsets[id++];
    if (value.pinned) std::memcpy(&arena[offset], &before[offset], value.byte_size());
  }
}

/// Returns how many tiles were not computed, of layers in depth-first groups if `limits` ask for those.
std::uint64_t expect_no_missed_change(ImageGraph& net, const Options& exact,
                                      std::optional<GroupLimits> limits) {
  Options reusing = exact;
  reusing.reuse = {.mode = ReuseMode::frames, .tolerance = 0, .adaptive = false};
  Program program = compile(load_inside(net), reusing);
  if (limits) {
    program.sparse.steps = plan_steps(program, *limits);
    program.arena = program.sparse.arena = plan_arena(program.graph, program.sparse.steps);
  }
  Buffer arena(program.arena.size);
  const std::span bytes(arena.data(), arena.size());
  Execution execution(program, nullptr, std::move(arena));
  Session oracle = checked(checked(net.model().plan(exact)).session());

  const Tensor& first = net.samples()[0];
  std::vector<float> pixels(first.values<float>().begin(), first.values<float>().end());
  for (int frame = 0; frame < 4; ++frame) {
    pixels[net.between(0, std::ssize(pixels) - 1)] += 1;
    const std::vector inputs{floats(first.shape(), pixels)};
    poison_unkept(program, bytes);
    EXPECT_TRUE(agree(execution.run(inputs), checked(oracle.run(inputs)), 0)) << net.steps();
  }
  std::uint64_t hits = 0;
  for (const Step& step : program.sparse.steps) {
    for (Index layer = step.layers.begin; layer < step.layers.end && (step.group || !limits); ++layer)
      hits += execution.reuse()->statistics(layer).hits;
  }
  return hits;
}

TEST(RandomRegions, OfTheFrameCacheMissNoChange) {
  std::uint64_t hits = 0;
  std::uint64_t hits_in_groups = 0;
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    SCOPED_TRACE(seed);
    ImageGraph net(seed, {40, 90}, seed % 2 == 0, {10, 60});
    const Options exact{.threads = static_cast<int>(seed % 3 + 1), .conv = algorithms[seed % 5]};
    hits += expect_no_missed_change(net, exact, {});
    hits_in_groups += expect_no_missed_change(net, exact, GroupLimits{32 << 10, 64 << 10, 0});
  }
  EXPECT_GT(hits, 500'000U);
  EXPECT_GT(hits_in_groups, 50'000U);
}

TEST(RandomRegions, OfTheFrameCacheMissNoChangeInFloat16) {
  std::uint64_t hits = 0;
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    ImageGraph net(seed, {30, 40}, true, {20, 30});
    hits += expect_no_missed_change(net, Float16Options({.conv = algorithms[seed % 4]}), {});
  }
  EXPECT_GT(hits, 50'000U);
}

TEST(RandomGroups, OfLargeImagesMatchTheUnoptimisedModeBitForBit) {
  int grouped = 0;
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    SCOPED_TRACE(seed);
    const ImageGraph net(seed, {6000, 8000}, false);
    const Model model = net.model();
    const Options plain{.conv = algorithms[seed % 5], .optimize = false};
    const std::vector<Tensor> expected = run_once(model, net.samples(), plain);
    for (const int threads : {1, 3}) {
      const Options options{.threads = threads, .conv = plain.conv};
      EXPECT_TRUE(agree(run_once(model, net.samples(), options), expected, 0));
      grouped += has_group(compile(load_inside(net), options)) ? 1 : 0;
    }
  }
  EXPECT_GE(grouped, 6);
}

}  // namespace
}  // namespace tilefold::test
