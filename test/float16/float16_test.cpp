// Models under `Precision::float16`. The oracle is the unoptimised plan, which is in float32.
#include <algorithm>
#include <cmath>

#include <tilefold/tilefold.h>

#include "support/builder.hpp"
#include "support/float16.hpp"

namespace tilefold::test {
namespace {

const Attr same_size{"pads", Shape{1, 1, 1, 1}};

class Float16Models : public testing::Test, protected Builder {
 protected:
  /// Each layer's operators, and a star if it computes in float16.
  [[nodiscard]] std::string layers() const {
    const Plan plan = checked(model().plan(options));
    std::string text;
    for (const LayerInfo& layer : plan.layers()) {
      if (layer.op == "Copy") continue;
      text += (text.empty() ? "" : " ") + layer.op + (layer.algorithm.ends_with("float16") ? "*" : "");
    }
    return text;
  }

  /// Checks the outputs, and gives the layers.
  std::string layers_to(const Name& name, double tolerance = 5e-3) {
    output(name);
    EXPECT_TRUE(agree(run(options), run({.optimize = false}), tolerance));
    return layers();
  }

  Name mix(const Name& x, Index channels = 8) { return conv(x, {channels, channels, 1, 1}); }
  Name image() { return random_input({2, 8, 7, 6}); }

  /// A 1x1 convolution of eight channels that multiplies each by `factor`.
  Name scaled(const Name& x, float factor, float bias = 0) {
    std::vector<float> diagonal(64);
    for (std::size_t i = 0; i < 8; ++i) diagonal[9 * i] = factor;
    return op("Conv",
              {x, constant(floats({8, 8, 1, 1}, diagonal)), constant(floats({8}, std::vector(8, bias)))});
  }

  [[nodiscard]] bool gives_finite_numbers() const {
    return std::ranges::all_of(run(options)[0].values<float>(), [](float x) { return std::isfinite(x); });
  }

  Float16Options options;
};

TEST_F(Float16Models, StayInFloat16FromTheFirstLayerToTheLast) {
  Name x = op("Relu", {batch_norm(conv(random_input({1, 3, 14, 12}), {16, 3, 3, 3}, {same_size}), 16)});
  x = op("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
  const Name skip = x;
  x = op("HardSwish", {conv(x, {16, 1, 3, 3}, {same_size, {"group", 16}})});
  x = op("Add", {mix(x, 16), skip});
  x = op("AveragePool", {x}, {{"kernel_shape", Shape{2, 2}}});
  x = op("Gemm", {op("Flatten", {x}), weights({10, 16 * 6 * 5}), weights({10})}, {{"transB", 1}});
  EXPECT_EQ(
      layers_to(x),
      "Cast Conv+BatchNormalization+Relu* MaxPool Conv+HardSwish* Conv+Add* AveragePool Flatten Gemm* Cast");

  const Plan plan = checked(model().plan(options));
  EXPECT_EQ(plan.precision(), Precision::float16);
  EXPECT_EQ(plan.inputs()[0].type, DataType::float32);
  EXPECT_EQ(plan.outputs()[0].type, DataType::float32);
  EXPECT_FALSE(agree(run(options), run({.optimize = false}), 1e-5));
}

TEST_F(Float16Models, TakeHalfTheMemory) {
  Name x = random_input({1, 3, 12, 12});
  x = conv(x, {64, 3, 3, 3}, {same_size});
  output(op("GlobalAveragePool", {mix(mix(x, 64), 64)}));
  options.conv = ConvAlgorithm::direct;
  Options single = options;
  single.precision = Precision::float32;
  const MemoryInfo half = checked(model().plan(options)).memory();
  const MemoryInfo whole = checked(model().plan(single)).memory();
  EXPECT_LE(half.packed_weights, whole.packed_weights * 51 / 100);
  EXPECT_LE(half.arena, whole.arena * 52 / 100);
}

TEST_F(Float16Models, MoveHalvesWithoutConvertingThem) {
  const Names parts = split(mix(image()), {3, 5}, 1);
  Name x = op("Concat", {parts[1], parts[0]}, {{"axis", 1}});
  x = op("Pad", {x, list({0, 0, 1, 0, 0, 0, 0, 2})}, {{"mode", "reflect"}});
  x = op("Resize", {x, "", constant(floats({4}, {1, 1, 2, 2}))});
  EXPECT_EQ(layers_to(mix(x)), "Cast Conv* Concat Pad Resize Conv* Cast");
}

TEST_F(Float16Models, PadWithAConstantOfTheModelsType) {
  const Name x = op("Pad", {mix(image()), list({0, 0, 1, 0, 0, 0, 0, 2}), scalar(0)});
  EXPECT_EQ(layers_to(mix(op("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}}))),
            "Cast Conv* Pad MaxPool Conv* Cast");
}

TEST_F(Float16Models, GateByAMeanThatIsTakenInFloat32) {
  // The sum of these pixels is far over float16's range.
  const Name x = scaled(random_input({1, 8, 20, 20}), 100, 1000);
  const Name gate = op("Sigmoid", {scaled(op("GlobalAveragePool", {x}), 1e-3F)});
  EXPECT_EQ(layers_to(mix(op("Mul", {x, gate}))),
            "Cast Conv* GlobalAveragePool Cast Conv+Sigmoid* Mul+Conv* Cast");
}

TEST_F(Float16Models, KeepWhatAFormulaMakesOnTheWayInFloat32) {
  const Name x = scaled(image(), 2000);
  const Name y = op("Sqrt", {op("Add", {op("Mul", {x, x}), op("Mul", {x, x})})});
  EXPECT_FALSE(layers_to(scaled(y, 0.01F)).empty());
}

TEST_F(Float16Models, NormalizeAndTakeSoftmaxInFloat32) {
  // The squares would overflow.
  Name x = op("MatMul", {random_input({2, 5, 24}), constant(random({24, 16}, -300, 300))});
  x = op("LayerNormalization", {x, weights({16}), weights({16})});
  x = op("Softmax", {op("Add", {op("MatMul", {x, weights({16, 12})}), weights({12})})});
  EXPECT_EQ(layers_to(x), "Cast MatMul* Cast LayerNormalization Cast MatMul+Add* Cast Softmax");
}

TEST_F(Float16Models, DecodeInFloat32AfterTheLastLayer) {
  const Name x = mix(image());
  EXPECT_EQ(layers_to(op("Mul", {x, constant(random({2, 8, 7, 6}, 1e5F, 1e6F))})), "Cast Conv* Mul");
}

TEST_F(Float16Models, GiveOutputsFromTheMiddleInFloat32) {
  const Name x = mix(image());
  output(x);
  output(op("Transpose", {x}, {{"perm", Shape{0, 2, 3, 1}}}));
  EXPECT_EQ(layers_to(mix(x)), "Cast Conv* Conv* Cast Cast Cast");
}

TEST_F(Float16Models, ReadAnInputOfFloat16AsItIs) {
  const Name x = op("Cast", {op("Cast", {image()}, {{"to", 10}})}, {{"to", 1}});
  EXPECT_EQ(layers_to(mix(x)), "Cast Conv* Cast");
}

TEST_F(Float16Models, LeaveACheapFirstLayerInFloat32) {
  const Name x = conv(random_input({1, 1, 6, 6}), {8, 1, 3, 3});
  EXPECT_EQ(layers_to(conv(x, {64, 8, 3, 3}, {same_size})), "Conv Cast Conv* Cast");
}

TEST_F(Float16Models, LeaveLayersInFloat32WhoseWeightsAreOutOfRange) {
  Name x = scaled(mix(image()), 1e-6F);
  x = scaled(x, 1e6F);
  x = scaled(op("Tanh", {mix(x)}), 1, 1e5F);
  EXPECT_EQ(layers_to(x), "Cast Conv* Cast Conv Conv Cast Conv+Tanh* Cast Conv");
}

TEST_F(Float16Models, JudgeWeightsWithTheScaleThatIsFoldedIntoThem) {
  const Name x = op("Mul", {scaled(image(), 1000.1F), scalar(1000)});
  EXPECT_EQ(layers_to(x), "Conv+Mul");
  EXPECT_EQ(checked(model().plan(options)).precision(), Precision::float32);
}

TEST_F(Float16Models, KeepNamedLayersInFloat32) {
  const Name first = scaled(mix(image()), 5000);
  const Name shifted = op("Mul", {scaled(first, 1000), scalar(2)});
  const Name large = op("Relu", {shifted});
  const Name last = scaled(large, 1e-3F);
  output(last);
  EXPECT_FALSE(gives_finite_numbers());
  options.float32_layers = {shifted};  // a node in the middle of a fused layer
  EXPECT_EQ(layers(), "Cast Conv* Conv* Cast Conv+Mul+Relu Cast Conv* Cast");
  EXPECT_FALSE(gives_finite_numbers());
  options.float32_layers = {large, last};
  EXPECT_EQ(layers(), "Cast Conv* Conv* Cast Conv+Mul+Relu Conv");
  EXPECT_TRUE(agree(run(options), run({.optimize = false}), 5e-3));
}

TEST_F(Float16Models, KeepAllThatANamedBranchHolds) {
  const Name x = image();
  Builder branch = Builder::nested(1);
  branch.output(branch.conv(x, {8, 8, 1, 1}));
  const Name is_positive = op("Greater", {op("ReduceMax", {x}, {{"keepdims", 0}}), scalar(0)});
  const Name y = op("If", {is_positive}, {{"then_branch", branch}, {"else_branch", branch}});
  EXPECT_TRUE(says(layers_to(y), {"If Cast Conv* Cast"}));
  options.float32_layers = {y};
  EXPECT_EQ(layers().find('*'), std::string::npos);
}

TEST_F(Float16Models, AreNotClaimedForABranchThatHasNoLayer) {
  const Name x = image();
  Builder branch = Builder::nested(1);
  branch.output(branch.op("Neg", {x}));
  const Name is_positive = op("Greater", {op("ReduceMax", {x}, {{"keepdims", 0}}), scalar(0)});
  output(op("If", {is_positive}, {{"then_branch", branch}, {"else_branch", branch}}));
  EXPECT_EQ(checked(model().plan(options)).precision(), Precision::float32);
}

TEST_F(Float16Models, GiveFloat32ToOperatorsThatRunAFormulaOfTheirOwn) {
  const Name x = op("LogSoftmax", {mix(image())}, {{"axis", 2}});
  EXPECT_EQ(layers_to(op("LpNormalization", {mix(x)}, {{"axis", 1}})),
            "Cast Conv* Cast LogSoftmax Cast Conv* Cast LpNormalization");
}

TEST_F(Float16Models, NameALayerThatTheModelLacks) {
  output(mix(image()));
  options.float32_layers = {"no such layer"};
  EXPECT_TRUE(says(model().plan(options).error(), {"'no such layer'", "float32"}));
}

TEST_F(Float16Models, PlanAgainForOtherShapes) {
  output(mix(input(random({1, 8, 4, 4}), {-1, 8, -1, -1})));
  Session session = checked(checked(model().plan(options)).session());
  const std::vector inputs{random({3, 8, 5, 2})};
  EXPECT_TRUE(agree(checked(session.run(inputs)), run_once(model(), inputs), 5e-3));
  EXPECT_EQ(session.plan().precision(), Precision::float16);
}

TEST_F(Float16Models, AreOnlyEverAskedFor) {
  output(mix(image()));
  const auto precision_with = [&](auto change) {
    Options changed = options;
    change(changed);
    return checked(model().plan(changed)).precision();
  };
  EXPECT_EQ(precision_with([](Options&) {}), Precision::float16);
  EXPECT_EQ(precision_with([](Options& it) { it.precision = Options{}.precision; }), Precision::float32);
  EXPECT_EQ(precision_with([](Options& it) { it.optimize = false; }), Precision::float32);
  EXPECT_EQ(precision_with([](Options& it) { it.reuse.mode = ReuseMode::frames; }), Precision::float16);
  EXPECT_EQ(precision_with([](Options& it) { it.reuse.mode = ReuseMode::cluster; }), Precision::float32);
}

TEST_F(Float16Models, LeaveQuantizedLayersAsTheyAre) {
  const Name scale = scalar(0.02F);
  const auto qdq = [&](const Name& x) {
    return op("DequantizeLinear", {op("QuantizeLinear", {x, scale}), scale});
  };
  const Name x = qdq(op("Conv", {qdq(mix(image())), qdq(weights({8, 8, 1, 1}))}));
  EXPECT_TRUE(says(layers_to(mix(x), 2e-2), {"Conv*", "Quantize"}));
}

TEST_F(Float16Models, ArePackedWithTheirPrecisionAndTheirKeptLayers) {
  const Name kept = mix(mix(image()));
  output(mix(kept));
  options.float32_layers = {kept};
  const TemporaryFile file("");
  ASSERT_TRUE(model().pack(file.path(), options));
  const Model packed = checked(Model::load(file.path()));
  const std::size_t loaded = packed.memory_in_use();
  const Plan plan = checked(packed.plan());
  EXPECT_EQ(plan.precision(), Precision::float16);
  EXPECT_EQ(packed.memory_in_use(), loaded);
  EXPECT_TRUE(agree(run_once(packed, samples()), run(options), 0));
}

TEST_F(Float16Models, AreOfferedToC) {
  const Name last = mix(image());
  output(last);
  const TemporaryFile onnx(file());
  tilefold_model* loaded = nullptr;
  ASSERT_EQ(tilefold_model_load(onnx.path().c_str(), nullptr, &loaded), nullptr);
  const auto precision_with = [&](const tilefold_plan_options& given) {
    tilefold_plan* plan = nullptr;
    tilefold_error* error = tilefold_plan_create(loaded, &given, &plan);
    const int precision = error != nullptr ? -1 : tilefold_plan_precision(plan);
    tilefold_error_free(error);
    tilefold_plan_free(plan);
    return precision;
  };
  tilefold_plan_options given{};
  given.isa = options.isa.c_str();
  EXPECT_EQ(precision_with(given), TILEFOLD_PRECISION_FLOAT32);
  given.precision = 2;
  EXPECT_EQ(precision_with(given), -1);
  given.precision = TILEFOLD_PRECISION_FLOAT16;
  EXPECT_EQ(precision_with(given), TILEFOLD_PRECISION_FLOAT16);
  const char* const names[] = {last.c_str()};
  given.float32_layers = names;
  given.float32_layer_count = 1;
  EXPECT_EQ(precision_with(given), TILEFOLD_PRECISION_FLOAT32);
  tilefold_model_free(loaded);
}

TEST(WithoutFloat16, APlanUsesFloat32AndSaysSo) {
  Builder net;
  net.output(net.conv(net.random_input({1, 8, 4, 4}), {8, 8, 3, 3}));
  const Options asking{.isa = "scalar", .precision = Precision::float16};
  EXPECT_EQ(checked(net.model().plan(asking)).precision(), Precision::float32);
  EXPECT_TRUE(agree(net.run(asking), net.run({.isa = "scalar"}), 0));
}

}  // namespace
}  // namespace tilefold::test
