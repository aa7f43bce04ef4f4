// MatMulNBits, 4-bit tensors and dequantized weights, each against a float model of the same weights.
#include <algorithm>
#include <cmath>
#include <limits>

#include "microkernels/dispatch.hpp"
#include "support/allocations.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

constexpr auto uint4 = static_cast<DataType>(21);
constexpr auto int4 = static_cast<DataType>(22);

bool has_four_bits(DataType type) { return type == int4 || type == uint4; }

/// Numbers, and the tensor that stores them.
struct Levels {
  std::vector<int> numbers;
  Tensor tensor;
};

Levels store_levels(DataType type, const Shape& shape, const std::vector<int>& numbers) {
  const std::size_t per_byte = has_four_bits(type) ? 2 : 1;
  std::vector<std::uint8_t> bytes((numbers.size() + per_byte - 1) / per_byte);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    bytes[i / per_byte] |=
        static_cast<std::uint8_t>(per_byte == 1 ? numbers[i] : (numbers[i] & 15) << i % 2 * 4);
  const Tensor stored = Tensor::own({}, bytes);
  return {numbers, {type, shape, stored.bytes(), stored.owner()}};
}

Levels draw_levels(Builder& net, DataType type, const Shape& shape) {
  const int count = has_four_bits(type) ? 16 : 256;
  const int lowest = type == int4 || type == DataType::int8 ? -count / 2 : 0;
  std::vector<int> numbers(net.random(shape).values<float>().size());
  for (int& number : numbers) number = lowest + static_cast<int>(net.between(0, count - 1));
  return store_levels(type, shape, numbers);
}

Tensor relabelled(const Tensor& tensor, DataType type, const Shape& shape) {
  return {type, shape, tensor.bytes(), tensor.owner()};
}

enum class Zeros : std::uint8_t { absent, packed, real };

/// The operands of a MatMulNBits after A, and the k by n matrix that they stand for.
struct NBits {
  Index k, n;
  std::vector<Tensor> inputs;
  std::vector<Attr> attrs;
  Tensor plain;

  NBits(Index depth, Index columns, int bits, int block, Zeros zeros) : k(depth), n(columns) {
    Builder source(19, static_cast<std::uint64_t>(depth * columns + block));
    const DataType type = bits == 4 ? uint4 : DataType::uint8;
    const Index blocks = (k + block - 1) / block;
    const Index zeros_per_column = bits == 4 ? blocks + blocks % 2 : blocks;
    const Levels levels = draw_levels(source, type, {n, blocks, block});
    const Levels packed_zeros = draw_levels(source, type, {n, zeros_per_column});
    const Tensor real_zeros = source.random({n, blocks}, 0, 15);
    const Tensor scales = source.random({n, blocks});
    inputs = {relabelled(levels.tensor, DataType::uint8, {n, blocks, block * bits / 8}), scales};
    if (zeros == Zeros::packed)
      inputs.push_back(relabelled(packed_zeros.tensor, DataType::uint8, {n, zeros_per_column * bits / 8}));
    if (zeros == Zeros::real) inputs.push_back(real_zeros);
    attrs = {{"K", static_cast<int>(k)}, {"N", static_cast<int>(n)}, {"bits", bits}, {"block_size", block}};

    std::vector<float> weights;
    for (Index p = 0; p < k; ++p) {
      for (Index j = 0; j < n; ++j) {
        const Index at = j * blocks + p / block;
        auto zero = static_cast<float>(1 << (bits - 1));
        if (zeros == Zeros::packed)
          zero = static_cast<float>(packed_zeros.numbers[j * zeros_per_column + p / block]);
        if (zeros == Zeros::real) zero = real_zeros.values<float>()[at];
        weights.push_back((static_cast<float>(levels.numbers[j * blocks * block + p]) - zero) *
                          scales.values<float>()[at]);
      }
    }
    plain = floats({k, n}, weights);
  }

  Name add_to(Builder& net, const Name& a) const {
    Names names{a};
    for (const Tensor& input : inputs)
      names.push_back(input.type() == DataType::undefined ? "" : net.constant(input));
    return net.op("com.microsoft:MatMulNBits", names, attrs);
  }

  [[nodiscard]] Tensor product_with(const Tensor& a) const {
    return single(19, "MatMul", {a, plain}, {}).run()[0];
  }

  [[nodiscard]] std::string error() const {
    Builder net;
    net.output(add_to(net, net.random_input({1, k})));
    return net.error();
  }
};

TEST(MatMulNBits, TakesEveryFormOfWeights) {
  for (const int bits : {4, 8}) {
    for (const int block : {16, 32, 256}) {
      for (const Zeros zeros : {Zeros::absent, Zeros::packed, Zeros::real}) {
        const NBits b(block + 43, 21, bits, block, zeros);
        for (const Shape& shape : {Shape{b.k}, Shape{2, 3, b.k}, Shape{40, b.k}, Shape{0, b.k}}) {
          Builder net;
          const Tensor y = net.result(b.add_to(net, net.random_input(shape)));
          EXPECT_TRUE(agree(y, b.product_with(net.samples()[0]))) << bits << " bits, blocks of " << block;
        }
      }
    }
  }
}

TEST(MatMulNBits, TakesFlatScalesABiasAndWeightsThatComeWithTheRun) {
  NBits b(40, 6, 4, 16, Zeros::packed);
  Builder net;
  const Tensor a = net.random({3, 40}), bias = net.random({6});
  b.attrs.emplace_back("accuracy_level", 1);
  const Names inputs{net.input(a),
                     net.input(b.inputs[0]),
                     net.input(relabelled(b.inputs[1], DataType::float32, {18})),
                     net.constant(relabelled(b.inputs[2], DataType::uint8, {12})),
                     "",
                     net.constant(bias)};
  EXPECT_TRUE(agree(net.result(net.op("com.microsoft:MatMulNBits", inputs, b.attrs)),
                    single(19, "Gemm", {a, b.plain, bias}, {}).run()[0]));
}

TEST(MatMulNBits, TakesHalfFloats) {
  NBits b(64, 9, 4, 32, Zeros::real);
  const auto halved = [](const Tensor& tensor) {
    return single(19, "Cast", {tensor}, {{"to", 10}}).run()[0];
  };
  for (const int index : {1, 2}) b.inputs[index] = halved(b.inputs[index]);
  Builder net;
  const Tensor a = net.random({2, 64});
  EXPECT_TRUE(agree(net.result(b.add_to(net, net.input(halved(a)))), halved(b.product_with(a)), 3e-3));
}

// The residual then lies where the zero points, the group indices or the bias would.
TEST(MatMulNBits, FusesWhatFollowsAndAllocatesNothing) {
  for (const std::size_t inputs : {2U, 3U, 4U}) {
    NBits b(32, 20, 4, 16, Zeros::absent);
    b.inputs.resize(inputs);
    const auto finish = [](Builder& net, const Name& y) {
      const Name scaled = net.op("Add", {net.op("Mul", {y, net.weights({20})}), net.weights({20})});
      return net.result(net.op("Relu", {net.op("Add", {scaled, net.random_input({5, 20})})}));
    };
    Builder net, reference;
    const Tensor y = finish(net, b.add_to(net, net.random_input({5, 32})));
    const Name a = reference.random_input({5, 32});
    EXPECT_TRUE(agree(y, finish(reference, reference.op("MatMul", {a, reference.constant(b.plain)}))));
    EXPECT_EQ(net.steps(), "MatMulNBits+Mul+Add+Add+Relu");

    Session session = checked(checked(net.model().plan()).session());
    checked(session.run(net.samples()));
    const std::size_t before = allocation_count();
    EXPECT_TRUE(session.run(net.samples()));
    EXPECT_EQ(allocation_count(), before);
  }
}

/// Whether the only output is that of int8 activations. It must be near the exact one either way.
bool rounds_activations(const Builder& net, const Tensor& exact, const Options& options) {
  const Tensor y = net.run(options)[0];
  EXPECT_TRUE(agree(y, exact, 0.01));
  const Plan plan = checked(net.model().plan(options));
  const bool says_so = std::ranges::any_of(
      plan.layers(), [](const auto& layer) { return layer.algorithm.ends_with("int8 activations"); });
  EXPECT_NE(says_so, static_cast<bool>(agree(y, exact)));
  return says_so;
}

TEST(MatMulNBits, RoundsActivationsWhereTheModelOrTheUserAsks) {
  const bool has_kernels = select_kernels().block_dots != nullptr;
  for (const int level : {0, 3, 4}) {
    for (const Zeros zeros : {Zeros::absent, Zeros::packed, Zeros::real}) {
      NBits b(75, 21, level == 3 ? 8 : 4, 32, zeros);
      b.attrs.emplace_back("accuracy_level", level);
      Builder net;
      net.output(b.add_to(net, net.random_input({7, b.k})));
      const Tensor exact = b.product_with(net.samples()[0]);
      const bool can = has_kernels && zeros != Zeros::real;
      EXPECT_EQ(rounds_activations(net, exact, {}), can && level == 4);
      EXPECT_EQ(rounds_activations(net, exact, {.activations = Activations::int8}), can);
      EXPECT_FALSE(rounds_activations(net, exact, {.activations = Activations::float32}));
      EXPECT_FALSE(rounds_activations(net, exact, {.isa = "scalar", .activations = Activations::int8}));
    }
  }
}

TEST(MatMulNBits, Int8ActivationsFollowTheOrderOfGroupIndicesAndAllocateNothing) {
  NBits b(64, 20, 4, 16, Zeros::packed);
  std::vector<std::int64_t> groups;
  for (Index row = 0; row < b.k; ++row) groups.push_back(row % 4);
  b.inputs.push_back(integers({b.k}, groups));
  Builder net;
  net.output(net.op("Tanh", {net.op("Mul", {b.add_to(net, net.random_input({9, b.k})), net.scalar(0.01F)})}));
  Session session = checked(checked(net.model().plan({.activations = Activations::int8})).session());
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], net.run()[0], 0.01));
  const std::size_t before = allocation_count();
  EXPECT_TRUE(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);
}

TEST(DequantizedWeights, TakeInt8ActivationsIfTheUserAsks) {
  for (const float scale : {1.0F, 0x1p-135F}) {
    Builder net(21);
    const Name levels = net.constant(draw_levels(net, DataType::int8, {50, 9}).tensor);
    const Name b = net.op("DequantizeLinear", {levels, net.scalar(scale)});
    const Name y = net.op("MatMul", {net.input(net.random({3, 50}, -1e6F, 1e6F)), b});
    net.output(net.op("Mul", {y, net.input(floats({}, {scale < 1 ? 0x1p120F : 1}))}));
    const Tensor exact = net.run()[0];
    EXPECT_NE(exact.values<float>()[0], 0);
    EXPECT_FALSE(rounds_activations(net, exact, {}));
    EXPECT_EQ(rounds_activations(net, exact, {.activations = Activations::int8}),
              select_kernels().block_dots != nullptr);
  }
}

TEST(MatMulNBits, KeepsAConstantResidualWhenWeightsAreReleased) {
  const NBits b(32, 4, 4, 16, Zeros::absent);
  Builder net;
  const Tensor y = net.result(net.op("Add", {b.add_to(net, net.random_input({3, 32})), net.weights({3, 4})}));
  EXPECT_EQ(net.steps(), "MatMulNBits+Add");
  EXPECT_TRUE(agree(net.run({.release_weights = true})[0], y, 0));
}

TEST(MatMulNBits, SharedLevelsKeepTheirOwnScales) {
  const NBits b(32, 4, 4, 16, Zeros::absent);
  Builder net;
  const Name a = net.random_input({1, 32}), levels = net.constant(b.inputs[0]);
  for (const Tensor& scales : {floats({8}, std::vector<float>(8)), b.inputs[1]})
    net.output(net.op("com.microsoft:MatMulNBits", {a, levels, net.constant(scales)}, b.attrs));
  const std::vector<Tensor> outputs = net.run();
  EXPECT_TRUE(agree(outputs[0], floats({1, 4}, {0, 0, 0, 0})));
  EXPECT_TRUE(agree(outputs[1], b.product_with(net.samples()[0])));
}

TEST(MatMulNBits, RefusalsNameTheNodeAndTheCause) {
  const auto refuses = [](const char* cause, const auto& spoil) {
    NBits b(32, 1, 4, 16, Zeros::packed);
    spoil(b);
    EXPECT_TRUE(says(b.error(), {"mycom.microsoft:MatMulNBits", cause}));
  };
  for (const float bad : {std::numeric_limits<float>::infinity(), std::nanf("")}) {
    refuses("scale must be finite", [&](NBits& b) { b.inputs[1] = row({1, bad}); });
    refuses("zero point must be finite", [&](NBits& b) { b.inputs[2] = row({1, bad}); });
  }
  refuses("1x2", [](NBits& b) { b.inputs[1] = row({1}); });
  refuses("1x2", [](NBits& b) { b.inputs[1] = floats({2, 1}, {1, 1}); });
  refuses("1x2", [](NBits& b) { b.inputs[2] = row({1, 2, 3}); });
  refuses("1x1", [](NBits& b) { b.inputs[2] = typed<std::uint8_t>(DataType::uint8, {1, 2}); });
  refuses("1x2x16", [](NBits& b) { b.attrs[2] = {"bits", 8}; });
  refuses("uint8", [](NBits& b) { b.inputs[0] = relabelled(b.inputs[0], DataType::int8, {1, 2, 8}); });
  refuses("'bits'", [](NBits& b) { b.attrs[2] = {"bits", 3}; });
  for (const int block : {0, 8, 24, -16})
    refuses("'block_size'", [&](NBits& b) { b.attrs[3] = {"block_size", block}; });
  refuses("negative", [](NBits& b) { b.attrs[1] = {"N", -1}; });
  refuses("cannot multiply", [](NBits& b) { b.k = 31; });
  refuses("'weight_prepacked'", [](NBits& b) { b.attrs.emplace_back("weight_prepacked", 1); });
  refuses("shape 32", [](NBits& b) { b.inputs.push_back(list({0})); });
  refuses("'g_idx'", [](NBits& b) { b.inputs.push_back(list(std::vector<std::int64_t>(32, 2))); });
  refuses("shape", [](NBits& b) { b.inputs.insert(b.inputs.end(), {Tensor(), row({1, 2})}); });
}

/// A DequantizeLinear of a constant matrix. With no axis, it has one scale.
struct Dequantized {
  DataType type;
  Shape shape;
  std::optional<int> axis{};
  int block = 0;
  bool has_zeros = false;

  /// Adds the node to `net`, and its result to `reference`.
  std::pair<Name, Name> add_to(Builder& net, Builder& reference, const Tensor& given_scales = {}) const {
    Builder source;
    const int along = (axis.value_or(0) + 2) % 2;
    Shape blocks = !axis ? Shape{} : block == 0 ? Shape{shape[along]} : shape;
    if (block > 0) blocks[along] = (shape[along] + block - 1) / block;
    const Levels levels = draw_levels(source, type, shape), zeros = draw_levels(source, type, blocks);
    const Tensor scales = source.random(blocks, 0.1F, 1);
    std::vector<float> weights;
    for (Index i = 0; i < shape[0] * shape[1]; ++i) {
      Shape place{i / shape[1], i % shape[1]};
      if (block > 0) place[along] /= block;
      const Index at = !axis ? 0 : block == 0 ? place[along] : place[0] * blocks[1] + place[1];
      weights.push_back(static_cast<float>(levels.numbers[i] - (has_zeros ? zeros.numbers[at] : 0)) *
                        scales.values<float>()[at]);
    }
    const Names inputs{net.constant(levels.tensor),
                       net.constant(given_scales.type() != DataType::undefined ? given_scales : scales),
                       has_zeros ? net.constant(zeros.tensor) : ""};
    return {net.op("DequantizeLinear", inputs, {{"axis", axis.value_or(1)}, {"block_size", block}}),
            reference.constant(floats(shape, weights))};
  }

  /// `use` builds on the weights. Returns whether they stayed low-bit.
  template <class Use>
  [[nodiscard]] bool check(const Use& use) const {
    Builder net(21), reference(21);
    const auto [weights, plain] = add_to(net, reference);
    EXPECT_TRUE(agree(net.result(use(net, weights)), reference.result(use(reference, plain))))
        << "type " << static_cast<int>(type) << ", axis " << axis.value_or(9) << ", blocks of " << block;
    const Plan plan = checked(net.model().plan());
    return std::ranges::any_of(plan.layers(), [](const LayerInfo& layer) {
      return layer.algorithm.find("-bit weights") != std::string::npos;
    });
  }
};

Name times_weights(Builder& net, const Name& b) {
  return net.op("MatMul", {net.random_input({2, 3, 45}), b});
}

TEST(DequantizedWeights, StayLowBitInEveryTypeAndGranularity) {
  const auto gemm = [](Builder& net, const Name& b) {
    const Name a = net.random_input({20, 45});
    return net.op("Gemm", {a, b, net.weights({1, 7})}, {{"transB", 1}, {"alpha", 0.5}, {"beta", -2.0}});
  };
  const auto transposed = [](Builder& net, const Name& b) {
    return times_weights(net, net.op("Transpose", {b}));
  };
  for (const DataType type : {int4, uint4, DataType::int8, DataType::uint8}) {
    for (const bool zeros : {false, true}) {
      EXPECT_TRUE((Dequantized{type, {45, 7}, {}, 0, zeros}.check(times_weights)));
      EXPECT_TRUE((Dequantized{type, {45, 7}, -1, 0, zeros}.check(times_weights)));
      EXPECT_TRUE((Dequantized{type, {7, 45}, 0, 0, zeros}.check(gemm)));
      for (const int block : {8, 32, 45, 100}) {
        EXPECT_TRUE((Dequantized{type, {45, 7}, 0, block, zeros}.check(times_weights)));
        EXPECT_TRUE((Dequantized{type, {7, 45}, 1, block, zeros}.check(gemm)));
      }
      EXPECT_TRUE((Dequantized{type, {7, 45}, 1, 16, zeros}.check(transposed)));
    }
  }
}

TEST(DequantizedWeights, OtherFormsAreComputedAsFloats) {
  for (const DataType type : {int4, uint4, DataType::int8}) {
    EXPECT_FALSE((Dequantized{type, {45, 7}, 0, 0, true}.check(times_weights)));
    EXPECT_FALSE((Dequantized{type, {45, 7}, 0, 5, true}.check(times_weights)));
    EXPECT_FALSE((Dequantized{type, {45, 7}, 1, 2, true}.check(times_weights)));
    const Dequantized b{type, {7, 7}, 1};
    EXPECT_FALSE(
        b.check([](Builder& net, const Name& w) { return net.op("MatMul", {w, net.random_input({7, 2})}); }));
    EXPECT_FALSE(b.check([](Builder& net, const Name& w) {
      return net.op("Gemm", {net.random_input({7, 7}), w}, {{"transA", 1}});
    }));
    EXPECT_FALSE(b.check([](Builder& net, const Name& w) {
      const Name a = net.random_input({7, 7});
      return net.op("Gemm", {a, w, net.weights({7, 1})});
    }));
  }
}

TEST(DequantizedWeights, MayHaveAnotherReader) {
  EXPECT_TRUE((Dequantized{int4, {45, 7}, 0, 16}.check([](Builder& net, const Name& b) {
    const Name product = times_weights(net, b);
    return net.op("Add", {product, net.op("Gather", {b, net.input(list({3}))})});
  })));
}

TEST(DequantizedWeights, BadScalesNameTheirNode) {
  const auto error = [](const Dequantized& b, const Tensor& scales) {
    Builder net(21), unused;
    net.output(times_weights(net, b.add_to(net, unused, scales).first));
    return net.error();
  };
  const Dequantized per_column{DataType::int8, {45, 2}, 1}, blocked{int4, {45, 1}, 0, 32};
  for (const float bad : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    EXPECT_TRUE(says(error(per_column, row({1, bad})), {"myDequantizeLinear", "must be finite"}));
    EXPECT_TRUE(says(error(blocked, floats({2, 1}, {-1, bad})), {"myDequantizeLinear", "must be finite"}));
  }
  EXPECT_TRUE(says(error(per_column, row({1, 1, 1})), {"myDequantizeLinear", "shape"}));
  EXPECT_TRUE(says(error(blocked, row({1, 1})), {"myDequantizeLinear", "shape"}));
}

TEST(FourBitTensors, AreReadFromBytesAndFromIntegers) {
  Builder net(21);
  net.append(field(5, tensor_header("w", int4, {3}) + field(5, 0x78) + field(5, 0x0f)));
  net.append(field(11, field(1, "w") + field(2, field(1, field(1, 22)))));
  net.output(net.op("Cast", {"w"}, {{"to", 1}}));
  net.output(net.op("Cast", {net.constant(store_levels(uint4, {3}, {8, 7, 15}).tensor)}, {{"to", 1}}));
  EXPECT_TRUE(agree(net.run(), std::vector{row({-8, 7, -1}), row({8, 7, 15})}));
}

TEST(FourBitTensors, AreRefusedWhereTheirWidthMatters) {
  const Tensor zero = store_levels(int4, {}, {0}).tensor;
  const Tensor one = floats({}, {1});
  expect_refusal("Add", {row({100}), zero}, {}, "4-bit", 21);
  expect_refusal("DequantizeLinear", {typed<std::int8_t>(DataType::int8, {1}), one, zero}, {}, "same type",
                 21);
  EXPECT_TRUE(says(single(21, "Cast", {zero}, {{"to", 1}}).error(), {"4-bit", "initializers"}));
  EXPECT_TRUE(says(single(21, "Add", {one, relabelled(zero, int4, {3})}, {}).error(), {"holds 1 bytes"}));

  Builder output(21);
  output.output(output.constant(zero));
  EXPECT_TRUE(says(output.error(), {"output", "4-bit"}));

  Builder outer(21), branch = Builder::nested(1);
  branch.output(branch.op("Add", {outer.input(one), outer.constant(zero)}));
  const Name condition = outer.input(typed<std::uint8_t>(DataType::boolean, {1}));
  outer.output(outer.op("If", {condition}, {{"then_branch", branch}, {"else_branch", branch}}));
  EXPECT_TRUE(says(outer.error(), {"myAdd", "4-bit"}));
}

}  // namespace
}  // namespace tilefold::test
