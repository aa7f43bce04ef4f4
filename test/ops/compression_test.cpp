// `Options::weights`, and the narrow weights that a file already has, in whole models.
#include <cmath>
#include <functional>

#include <tilefold/cpu.hpp>

#include "microkernels/dispatch.hpp"
#include "support/wide.hpp"

namespace tilefold::test {
namespace {

struct SmallFormat {
  WeightFormat format;
  const char* algorithm;
  double error;  ///< relative, on uniform weights
};
constexpr SmallFormat compressed_formats[] = {{WeightFormat::float16, "float16 weights", 4e-4},
                                              {WeightFormat::int8, "8-bit weights", 6e-3},
                                              {WeightFormat::fp6, "FP6 weights", 0.04},
                                              {WeightFormat::int4, "4-bit weights", 0.1}};

std::string algorithms_of(const Model& model, const Options& options = {}) {
  const Plan plan = checked(model.plan(options));
  std::string all;
  for (const LayerInfo& layer : plan.layers()) all += layer.algorithm + ";";
  return all;
}

Tensor retyped(const Tensor& tensor, DataType type) {
  std::vector<std::uint8_t> bytes(tensor.bytes().size() / size_of(tensor.type()) * size_of(type));
  narrow<double>(wide::values_of(tensor), type, reinterpret_cast<std::byte*>(bytes.data()), 1);
  const Tensor stored = Tensor::own({}, std::move(bytes));
  return {type, tensor.shape(), stored.bytes(), stored.owner()};
}

Name cast_node(Builder& net, const Name& x, DataType type) {
  return net.op("Cast", {x}, {{"to", static_cast<int>(type)}});
}

/// Each way to write a product with 70 by 45 weights, which `matrix` adds for a shape.
std::vector<Builder> product_spellings(const std::function<Name(Builder&, const Shape&)>& matrix) {
  std::vector<Builder> nets;
  const auto add = [&](const char* op, const Shape& a, const Shape& b, const Shape& c,
                       const std::vector<Attr>& attrs) {
    Builder& net = nets.emplace_back();
    Names inputs{net.random_input(a), matrix(net, b)};
    if (!c.empty()) inputs.push_back(net.weights(c));
    net.output(net.op(op, inputs, attrs));
  };
  add("MatMul", {70}, {70, 45}, {}, {});
  add("MatMul", {2, 11, 70}, {70, 45}, {}, {});
  add("Gemm", {3, 70}, {45, 70}, {45}, {{"transB", 1}, {"alpha", 0.3}, {"beta", 0.5}});
  add("Gemm", {70, 3}, {70, 45}, {}, {{"transA", 1}});
  add("Gemm", {3, 70}, {70, 45}, {3, 45}, {{"alpha", 2.0}, {"beta", 0.25}});
  add("com.microsoft:FusedMatMul", {70, 20}, {45, 70}, {}, {{"transA", 1}, {"transB", 1}, {"alpha", 1.5}});

  Builder fused;
  const Name product =
      fused.op("MatMul", {fused.random_input({4, 70}), fused.op("Transpose", {matrix(fused, {45, 70})})});
  const Name scaled = fused.op("Mul", {product, fused.weights({45})});
  fused.output(fused.op("Relu", {fused.op("Add", {scaled, fused.random_input({4, 45})})}));
  nets.push_back(fused);
  return nets;
}

Name float_matrix(Builder& net, const Shape& shape) { return net.weights(shape); }

TEST(CompressedWeights, ServeEverySpellingOfAProduct) {
  for (const Builder& net : product_spellings(float_matrix)) {
    const std::vector<Tensor> exact = net.run({.optimize = false});
    for (const auto& [format, algorithm, error] : compressed_formats) {
      SCOPED_TRACE(net.steps() + " with " + algorithm);
      const std::vector<Tensor> actual = net.run({.weights = format});
      EXPECT_TRUE(says(algorithms_of(net.model(), {.weights = format}), {algorithm}));
      EXPECT_TRUE(agree(actual, exact, error));
      EXPECT_TRUE(agree(actual, net.run({.optimize = false, .weights = format})));
      EXPECT_TRUE(agree(actual, net.run({.isa = "scalar", .weights = format})));
      EXPECT_TRUE(agree(actual, net.run({.release_weights = true, .weights = format}), 0));
      EXPECT_TRUE(agree(actual, net.run({.weights = format, .activations = Activations::int8}), 0.01));
    }
  }
}

TEST(CompressedWeights, LeaveThinMatricesAndComputedOnes) {
  Builder net;
  const Name thin = net.op("MatMul", {net.random_input({2, 64}), net.weights({64, 31})});
  net.output(net.op("MatMul", {thin, net.random_input({31, 40})}));
  net.output(net.op("MatMul", {net.weights({2, 64}), net.weights({64, 64})}));
  EXPECT_TRUE(agree(net.run({.weights = WeightFormat::int4}), net.run(), 0));
}

TEST(CompressedWeights, ReachBodies) {
  Builder net;
  const Name x = net.random_input({2, 64});
  const Name outer = net.weights({64, 64});
  Builder branch = Builder::nested(1);
  branch.output(branch.op("MatMul", {branch.op("MatMul", {x, outer}), branch.weights({64, 40})}));
  net.output(net.op("If", {net.input(truth(true))}, {{"then_branch", branch}, {"else_branch", branch}}));
  const std::string algorithms = algorithms_of(net.model(), {.weights = WeightFormat::fp6});
  EXPECT_TRUE(says(algorithms, {"FP6 weights;FP6 weights"}));
  EXPECT_TRUE(agree(net.run({.weights = WeightFormat::fp6}), net.run(), 0.04));
}

TEST(CompressedWeights, NameTheLayerWhoseWeightIsNotFinite) {
  std::vector<float> numbers(std::size_t{32} * 32, 1);
  numbers[77] = INFINITY;
  const Builder net = single(19, "MatMul", {Builder().random({1, 32}), floats({32, 32}, numbers)}, {});
  const Model model = net.model();
  EXPECT_TRUE(
      says(model.plan({.weights = WeightFormat::int8}).error(), {"myMatMul", "cannot be compressed", "inf"}));
  EXPECT_TRUE(model.plan());
}

/// What a model holds beside its file, once it has plans for one row and for many.
std::size_t bytes_held_for_two_plans(const Builder& net, Options options = {}) {
  const Model model = net.model();
  const Plan one = checked(model.plan(options));
  options.shapes[model.inputs()[0].name] = {128, 256};
  const Plan many = checked(model.plan(options));
  return model.memory_in_use();
}

Name rows_of_256(Builder& net, DataType type = DataType::float32) {
  return net.input(retyped(net.random({1, 256}), type), {-1, 256});
}

TEST(CompressedWeights, AreHeldOnceForAllPlans) {
  Builder net;
  net.output(net.op("MatMul", {rows_of_256(net), net.weights({256, 256})}));
  EXPECT_EQ(bytes_held_for_two_plans(net, {.weights = WeightFormat::fp6}), 256U * 256 * 7 / 8 + 256 * 4);
}

TEST(CompressedWeights, FitTheLimitThatAFailureSuggests) {
  Builder net;
  net.output(net.op("MatMul", {rows_of_256(net), net.weights({256, 8192})}));
  const std::string file = net.file();
  for (const SmallFormat& small : compressed_formats) {
    const auto error_within = [&](std::size_t memory) {
      const Model model =
          checked(Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {memory}}));
      return model.plan({.threads = 1, .weights = small.format}).error();
    };
    const std::string refusal = error_within(1 << 20);
    const std::string lead = "; a limit of ";
    ASSERT_TRUE(says(refusal, {lead}));
    EXPECT_EQ(error_within(std::stoul(refusal.substr(refusal.find(lead) + lead.size())) << 20U), "");
  }
}

TEST(HalfWeights, AreWidenedWhereManyRowsRepayThat) {
  Builder net;
  const Name b = net.constant(retyped(net.random({256, 256}), DataType::float16));
  net.output(net.op("MatMul", {rows_of_256(net, DataType::float16), b}));
  const Model model = net.model();
  const auto packed = [&](Index rows) {
    return checked(model.plan({.shapes = {{model.inputs()[0].name, {rows, 256}}}})).memory().packed_weights;
  };
  EXPECT_EQ(packed(17), 256U * 256 * 4);
  EXPECT_EQ(packed(16) < 256U * 256 * 3, select_kernels().narrow_floats.multiply != nullptr);
}

TEST(CompressedWeights, AreRememberedByAPackedFile) {
  const Builder net = product_spellings(float_matrix).back();
  for (const SmallFormat& small : compressed_formats) {
    for (const Activations activations : {Activations::automatic, Activations::int8}) {
      const Options options{.weights = small.format, .activations = activations};
      const TemporaryFile file("");
      ASSERT_TRUE(net.model().pack(file.path(), options));
      const Model model = checked(Model::load(file.path()));
      const std::size_t loaded = model.memory_in_use();
      const Plan plan = checked(model.plan());
      EXPECT_EQ(model.memory_in_use(), loaded);
      EXPECT_EQ(algorithms_of(model), algorithms_of(net.model(), options));
      EXPECT_TRUE(agree(run_once(model, net.samples()), net.run(options), 0));
      const Options other{.weights = WeightFormat::int8, .activations = Activations::float32};
      EXPECT_TRUE(agree(run_once(model, net.samples(), other), net.run(other), 0));
    }
  }
}

TEST(CompressedWeights, AreNamedInTheCommandToRepack) {
  const TemporaryFile file("");
  const std::string foreign = checked(cpu_info()).isa == "vsx" ? "avx2" : "vsx";
  ASSERT_TRUE(product_spellings(float_matrix)[0].model().pack(
      file.path(), {.isa = foreign, .weights = WeightFormat::fp6, .activations = Activations::int8}));
  EXPECT_TRUE(says(Model::load(file.path()).error(), {"--weights fp6 --activations int8"}));
}

/// An ISA that converts halves in software keeps them only when it is asked to.
Options keeping_halves() {
  return {.weights = select_kernels().narrow_floats.multiply != nullptr ? WeightFormat::stored
                                                                        : WeightFormat::float16,
          .context = 128};  // as a decoder has
}

TEST(HalfWeights, StayBehindTheirCast) {
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    const std::vector<Builder> widened = product_spellings([&](Builder& net, const Shape& shape) {
      return net.constant(retyped(retyped(net.random(shape), type), DataType::float32));
    });
    const std::vector<Builder> nets = product_spellings([&](Builder& net, const Shape& shape) {
      return cast_node(net, net.constant(retyped(net.random(shape), type)), DataType::float32);
    });
    for (std::size_t index = 0; index < nets.size(); ++index) {
      const Builder& net = nets[index];
      EXPECT_TRUE(says(algorithms_of(net.model(), keeping_halves()), {concat(type, " weights")})) << index;
      EXPECT_TRUE(agree(net.run(keeping_halves()), widened[index].run(), 1e-6)) << index;
      EXPECT_TRUE(agree(net.run({.isa = "scalar"}), widened[index].run({.isa = "scalar"}), 0)) << index;
      EXPECT_TRUE(agree(net.run({.optimize = false}), widened[index].run({.optimize = false}), 0)) << index;
      const Options fp6{.weights = WeightFormat::fp6};
      EXPECT_TRUE(agree(net.run(fp6), widened[index].run(fp6), 0)) << index;
    }
  }
}

TEST(HalfWeights, AreWidenedForAProductThatReadsThemInPlace) {
  Builder net;
  const Name b =
      cast_node(net, net.constant(retyped(net.random({40, 40}), DataType::float16)), DataType::float32);
  net.output(net.op("com.microsoft:FusedMatMul", {net.random_input({2, 40, 3}), b}, {{"transA", 1}}));
  EXPECT_TRUE(agree(net.run(), net.run({.optimize = false})));
}

TEST(HalfWeights, NeedTheirCast) {
  const Tensor b = retyped(Builder().random({32, 32}), DataType::float16);
  expect_refusal("MatMul", {Builder().random({1, 32}), b}, {}, "mix");
  expect_refusal("MatMul", {retyped(Builder().random({1, 32}), DataType::bfloat16), b}, {}, "mix");
}

TEST(HalfWeights, TakeNoFloat32Copy) {
  constexpr std::size_t count = std::size_t{256} * 256;
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    Builder whole;
    whole.output(whole.op("Gemm",
                          {rows_of_256(whole, type), whole.constant(retyped(whole.random({256, 256}), type))},
                          {{"transB", 1}}));
    EXPECT_TRUE(agree(retyped(whole.run()[0], DataType::float32),
                      retyped(whole.run({.optimize = false})[0], DataType::float32), 2e-3));

    // The same matrix holds the embeddings.
    Builder tied;
    const Name table =
        cast_node(tied, tied.constant(retyped(tied.random({256, 256}), type)), DataType::float32);
    const Name x = rows_of_256(tied);
    const Name embedded = tied.op("Gather", {table, tied.input(integers({1}, {77}))});
    tied.output(tied.op("Gemm", {tied.op("Add", {x, embedded}), table}, {{"transB", 1}}));
    EXPECT_TRUE(agree(tied.run(), tied.run({.optimize = false})));

    // A matrix at an odd place in its file is copied on loading.
    for (const Builder* net : {&whole, &tied}) {
      const std::size_t bytes = bytes_held_for_two_plans(*net, keeping_halves());
      EXPECT_LT(bytes, 5 * count);
      EXPECT_EQ(bytes % (2 * count), 256U * 4);
    }
  }
}

TEST(HalfWeights, OfAnExactLayerStillSumExactly) {
  // Scaled beforehand, 49 ones would sum to just under 1.
  Builder net;
  const Tensor ones = floats({49, 32}, std::vector<float>(std::size_t{49} * 32, 1));
  const Name b = cast_node(net, net.constant(retyped(ones, DataType::float16)), DataType::float32);
  const Name sum = net.op("MatMul", {net.input(floats({1, 49}, std::vector<float>(49, 1))), b});
  net.output(net.op("Div", {sum, net.scalar(49)}));
  EXPECT_EQ(net.steps(), "MatMul Div");
  EXPECT_EQ(net.run()[0].values<float>()[0], 1);
}

TEST(HalfScales, StaySixteenBitInALowBitProduct) {
  std::vector<std::uint8_t> levels(std::size_t{256} * 128);
  Builder draw;
  for (std::uint8_t& level : levels) level = static_cast<std::uint8_t>(draw.between(0, 255));
  Tensor scales = retyped(draw.random({256, 8}, -0.01F, 0.01F), DataType::float16);
  const auto product = [&](DataType type) {
    Builder net;
    const Name a = cast_node(net, cast_node(net, rows_of_256(net), DataType::float16), type);
    const Name y =
        net.op("com.microsoft:MatMulNBits",
               {a, net.constant(Tensor::own({256, 8, 16}, levels)), net.constant(retyped(scales, type))},
               {{"K", 256}, {"N", 256}, {"block_size", 32}});
    net.output(cast_node(net, y, DataType::float16));
    return net;
  };
  const Builder half = product(DataType::float16);
  EXPECT_TRUE(agree(half.run(), product(DataType::float32).run(), 1e-3));
  EXPECT_NEAR(bytes_held_for_two_plans(half) - half.model().memory_in_use(), 256 * (128 + 8 * 2 + 4), 64);
  scales = retyped(floats({256, 8}, std::vector<float>(std::size_t{256} * 8, INFINITY)), DataType::float16);
  EXPECT_TRUE(says(product(DataType::float16).error(), {"a scale must be finite"}));
}

}  // namespace
}  // namespace tilefold::test
