// What exporters decompose becomes one step, near misses do not, and both agree with the unoptimised mode.
#include <algorithm>
#include <cmath>
#include <limits>

#include "support/builder.hpp"

namespace tilefold::test {
namespace {

class Decomposed : public Builder {
 public:
  Decomposed() : Builder(17) {}

  std::string steps_to(const Name& y) {
    result(y);
    return steps();
  }
  Name times(const Name& x, float factor) { return op("Mul", {x, scalar(factor)}); }
  Name plus(const Name& x, float term) { return op("Add", {x, scalar(term)}); }
  Name permute(const Name& x, const Shape& order) { return op("Transpose", {x}, {{"perm", order}}); }
  Name reshape(const Name& x, const Shape& shape) { return op("Reshape", {x, list(shape)}); }

  Name mean(const Name& x, Index axis = -1) { return op("ReduceMean", {x}, {{"axes", Shape{axis}}}); }
  Name deviation(const Name& d, Index axis = -1, float power = 2) {
    return op("Sqrt", {plus(mean(op("Pow", {d, scalar(power)}), axis), 0.25)});
  }

  /// [2, count, positions, 8], as a view of what a projection gives.
  Name heads(Index positions, Index count = 4) {
    return permute(reshape(random_input({2, positions, count * 8}), {2, positions, count, 8}), {0, 2, 1, 3});
  }
  Name scores() { return op("MatMul", {heads(7), permute(heads(7), {0, 1, 3, 2})}); }
  Name softmax(const Name& x, int axis = -1) { return op("Softmax", {x}, {{"axis", axis}}); }
  Name mixed(const Name& weights, const Name& values) {
    return reshape(permute(op("MatMul", {weights, values}), {0, 2, 1, 3}), {2, 7, 32});
  }
  std::string attend(const Name& weights) { return steps_to(mixed(weights, heads(7))); }
  Name flags() { return op("Less", {weights({7, 7}), scalar(0.5)}); }
  /// Two heads become four: 0 0 1 1 with axis 2, and 0 1 0 1 with axis 1.
  Name repeated(Index axis) {
    return reshape(op("Expand", {op("Unsqueeze", {heads(7, 2), list({axis})}), list({2, 2, 2, 7, 8})}),
                   {2, 4, 7, 8});
  }
};

bool has(const std::string& steps, const char* part) { return steps.find(part) != std::string::npos; }

TEST(DecomposedNormalization, LayerNormalizationTakesItsGainAndBias) {
  Decomposed b;
  const Name x = b.random_input({2, 5, 37});
  const Name d = b.op("Sub", {x, b.mean(x)});
  const Name y = b.op("Mul", {b.op("Div", {d, b.deviation(d)}), b.weights({37})});
  EXPECT_EQ(b.steps_to(b.times(b.op("Add", {b.weights({37}), y}), 3)), "LayerNormalization Mul");
}

TEST(DecomposedNormalization, RmsNormalizationMayMultiplyByAReciprocal) {
  Decomposed b;
  const Name x = b.random_input({2, 5, 37});
  const Name y = b.op("Mul", {x, b.op("Reciprocal", {b.deviation(x)})});
  EXPECT_EQ(b.steps_to(b.op("Mul", {b.weights({5, 1}), y})), "RMSNormalization");
}

TEST(DecomposedNormalization, NearMissesAreLeft) {
  for (int miss = 0; miss < 4; ++miss) {
    Decomposed b;
    const Name x = b.random_input({2, 6, 6});
    const Name d = b.op("Sub", {x, b.mean(x, miss == 0 ? 1 : 2)});
    const Name divisor = b.deviation(miss == 1 ? x : d, miss == 2 ? 1 : 2, miss == 3 ? 4 : 2);
    EXPECT_FALSE(has(b.steps_to(b.op("Div", {d, divisor})), "LayerNormalization")) << miss;
  }
}

TEST(LayerNormalization, GivesItsMomentsAndBroadcastsItsParameters) {
  Builder b;
  b.node("LayerNormalization",
         {b.input(floats({2, 2, 2}, {1, 1, 5, 5, 9999, 10001, 10001, 9999})),
          b.input(floats({2, 1}, {1, 10})), b.input(floats({2, 1, 1}, {0, 100}))},
         {"y", "mean", "factor"}, {{"axis", 1}, {"epsilon", 0.0}});
  for (const char* name : {"y", "mean", "factor"}) b.output(name);
  EXPECT_TRUE(agree(b.run(), std::vector{floats({2, 2, 2}, {-1, -1, 10, 10, 99, 101, 110, 90}),
                                         floats({2, 1, 1}, {3, 10000}), floats({2, 1, 1}, {0.5, 1})}));
}

TEST(LayerNormalization, AddsASkipAndABiasFirst) {
  Builder b;
  const auto pair = [&](float first, float second) { return b.input(floats({2}, {first, second})); };
  b.node("com.microsoft:SkipLayerNormalization",
         {b.input(counting({1, 2, 2})), b.input(floats({2, 2}, {0, 1, 8, 0})), pair(2, 3), pair(10, 20),
          pair(1, 2)},
         {"y", "", "", "sum"});
  for (const char* name : {"y", "sum"}) b.output(name);
  EXPECT_TRUE(
      agree(b.run(), std::vector{floats({1, 2, 2}, {8, 23, 12, 17}), floats({1, 2, 2}, {1, 4, 11, 5})}));
}

TEST(DecomposedAttention, ScalesAndAnAddedMaskJoinWithoutACopy) {
  Decomposed b;
  const Name keys = b.times(b.permute(b.heads(7), {0, 1, 3, 2}), 0.7F);
  const Name scores = b.op("Div", {b.op("MatMul", {b.times(b.heads(7), 3), keys}), b.scalar(2)});
  EXPECT_EQ(b.attend(b.softmax(b.op("Add", {b.random_input({2, 1, 1, 7}), scores}))), "Attention");
}

TEST(DecomposedAttention, HeadsMayShareAnAxisWithTheBatchExceptAtTheMask) {
  for (const Shape& mask : {Shape{2, 1, 7, 5}, {1, 4, 1, 5}, {7, 5}, {}}) {
    Decomposed b;
    const Name keys = b.permute(b.random_input({8, 5, 6}), {0, 2, 1});
    Name scores = b.reshape(b.op("MatMul", {b.random_input({8, 7, 6}), keys}), {2, 4, 7, 5});
    if (!mask.empty()) scores = b.op("Add", {scores, b.random_input(mask)});
    const Name weights = b.softmax(b.reshape(scores, {8, 7, 5}));
    EXPECT_EQ(b.steps_to(b.op("MatMul", {weights, b.random_input({8, 5, 3})})), "Attention");
  }
}

TEST(DecomposedAttention, AReshapeThatMovesScoresIsLeft) {
  Decomposed b;
  const Name scores =
      b.reshape(b.op("MatMul", {b.random_input({8, 4, 6}), b.random_input({8, 6, 5})}), {2, 4, 5, 4});
  const Name weights = b.softmax(b.reshape(b.op("Add", {scores, b.random_input({2, 1, 5, 4})}), {8, 4, 5}));
  EXPECT_FALSE(has(b.steps_to(b.op("MatMul", {weights, b.random_input({8, 5, 3})})), "Attention"));
}

TEST(DecomposedAttention, MasksApplyInTheirOrder) {
  Decomposed b;
  const Name kept = b.op("Where", {b.flags(), b.scores(), b.scalar(-1)});
  const Name shifted = b.op("Add", {kept, b.permute(b.random_input({7, 7}), {1, 0})});
  EXPECT_EQ(b.attend(b.softmax(b.op("Where", {b.flags(), b.scalar(-2), shifted}))), "Attention");
}

TEST(DecomposedAttention, ScoresMayComeFromAFusedMatMul) {
  for (const std::string flag : {"transB", "transA", "transBatchB"}) {
    for (const int set : {0, 1}) {
      Decomposed b;
      const auto square = [&] { return b.random_input({3, 3, 3, 3}); };
      const Name scores =
          b.op("com.microsoft:FusedMatMul", {square(), square()}, {{flag.c_str(), set}, {"alpha", 2.5}});
      EXPECT_EQ(b.steps_to(b.op("MatMul", {b.softmax(scores), square()})).starts_with("Attention"),
                set == 0 || flag == "transB")
          << flag << set;
    }
  }
}

TEST(DecomposedAttention, ASoftCapComesBeforeTheMasks) {
  for (const float cap : {1.5F, -1.5F}) {
    Decomposed b;
    const Name capped = b.times(b.op("Tanh", {b.op("Div", {b.times(b.scores(), 3), b.scalar(2)})}), cap);
    EXPECT_EQ(b.attend(b.softmax(b.op("Add", {capped, b.random_input({7, 7})}))) == "Attention", cap > 0);
  }
}

TEST(DecomposedAttention, ALoneQueryReadsKeysOfAnyLayout) {
  for (const Index step : {1, 2}) {
    Decomposed b;
    const auto spaced = [&](const Shape& shape) {
      return b.op("Slice", {b.random_input(shape), b.list({0}), b.list({999}), b.list({2}), b.list({step})});
    };
    const Name scores = b.op("MatMul", {b.random_input({3, 1, 20}), spaced({3, 20, 70 * step})});
    EXPECT_EQ(b.steps_to(b.op("MatMul", {b.softmax(scores), spaced({3, 70, 22})})), "Attention");
  }
}

TEST(DecomposedAttention, AWhollyMaskedRowIsZeroOnlyUnderAGuard) {
  for (const bool guarded : {true, false}) {
    Decomposed b;
    const float infinity = std::numeric_limits<float>::infinity();
    const Name mask = b.input(floats({7, 1}, {-infinity, 0, 0, 0, 0, 0, 0}));
    Name weights = b.softmax(b.op("Add", {b.scores(), mask}));
    if (guarded) weights = b.op("Where", {b.op("IsNaN", {weights}), b.scalar(0), weights});
    b.output(b.mixed(weights, b.heads(7)));
    EXPECT_EQ(b.steps(), "Attention");
    const Tensor y = b.run()[0];
    EXPECT_TRUE(guarded ? y.values<float>()[0] == 0 : std::isnan(y.values<float>()[0]));
    EXPECT_TRUE(std::isnormal(y.values<float>()[32]));
  }
}

TEST(DecomposedAttention, OnlyHeadsRepeatedInARowAreShared) {
  for (const Index axis : {2, 1}) {
    Decomposed b;
    const Name flat = b.permute(b.reshape(b.repeated(axis), {8, 7, 8}), {0, 2, 1});
    const Name scores = b.op("MatMul", {b.heads(7), b.reshape(flat, {2, 4, 8, 7})});
    EXPECT_EQ(b.steps_to(b.mixed(b.softmax(scores), b.repeated(axis))) == "Attention", axis == 2);
  }
}

TEST(DecomposedAttention, WorksWithoutAnAxisOfHeads) {
  Decomposed b;
  const Name scores = b.op("MatMul", {b.random_input({3, 40, 9}), b.random_input({3, 9, 600})});
  EXPECT_EQ(b.steps_to(b.op("MatMul", {b.softmax(scores), b.random_input({3, 600, 11})})), "Attention");
}

TEST(DecomposedAttention, NearMissesAreLeft) {
  for (int miss = 0; miss < 4; ++miss) {
    Decomposed b;
    Name scores = b.scores();
    if (miss == 0) scores = b.times(b.op("Add", {scores, b.random_input({7, 7})}), 2);
    if (miss == 1) scores = b.op("Mul", {scores, b.weights({7})});
    const Name weights = b.softmax(scores, miss == 2 ? 2 : 3);
    if (miss == 3) b.output(weights);
    EXPECT_FALSE(has(b.attend(weights), "Attention")) << miss;
  }
}

TEST(DecomposedRotation, NeedsTheSecondHalfNegatedAndFirst) {
  for (int miss = 0; miss < 4; ++miss) {
    Decomposed b;
    const Name x = b.heads(7);
    const Name source = miss == 1 ? b.heads(7) : x;
    const auto half = [&](Index begin) {
      return b.op("Slice", {source, b.list({begin}), b.list({begin + 4}), b.list({3})});
    };
    const Name negated = miss == 2 ? b.times(half(4), -2) : b.op("Neg", {half(miss == 3 ? 3 : 4)});
    const Name turned = b.op("Concat", {negated, half(0)}, {{"axis", -1}});
    const Name y = b.op("Add", {b.op("Mul", {x, b.random_input({2, 1, 7, 8})}),
                                b.op("Mul", {b.random_input({7, 8}), turned})});
    EXPECT_EQ(b.steps_to(y) == "RotaryEmbedding", miss == 0) << miss;
  }
}

TEST(DecomposedGelu, TheTanhFormNeedsItsOwnConstants) {
  for (int form = 0; form < 3; ++form) {
    Decomposed b;
    const Name x = b.op("MatMul", {b.random_input({5, 12}), b.weights({12, 20})});
    const float weight = form == 2 ? 0.05F : 0.044715F;
    const Name cubic = form == 0 ? b.op("Add", {x, b.times(b.op("Pow", {x, b.scalar(3)}), weight)})
                                 : b.op("Mul", {x, b.plus(b.op("Mul", {b.times(x, weight), x}), 1)});
    const Name gate = b.plus(b.op("Tanh", {b.times(cubic, 0.7978846F)}), 1);
    EXPECT_EQ(b.steps_to(b.op("Mul", {b.times(x, 0.5), gate})) == "MatMul+Gelu", form < 2) << form;
  }
}

TEST(FlattenedGemm, TakesAnEpilogueIfItsRowsReturnToTheirShape) {
  for (int miss = 0; miss < 5; ++miss) {
    Decomposed b;
    const Name rows = b.reshape(b.random_input({2, 3, 6}), {6, 6});
    const Name product =
        b.op("Gemm", {rows, b.weights({6, 4}), b.weights({miss == 1 || miss == 4 ? 6 : 1, 4})},
             {{"transA", miss == 2 ? 1 : 0}, {"beta", miss == 4 ? 0.0 : 1.0}});
    const Shape shape = miss == 3 ? Shape{2, 4, 3} : Shape{2, 3, 4};
    const Name scaled = b.op("Mul", {b.reshape(product, shape), b.weights({shape.back()})});
    const Name y = b.op("Tanh", {b.op("Add", {scaled, b.random_input(shape)})});
    EXPECT_EQ(b.steps_to(y), miss == 0 ? "Gemm+Mul+Add+Tanh" : "Gemm Mul+Add+Tanh") << miss;
  }
}

TEST(DecomposedSwiGlu, TheGateJoinsItsProjectionOrItsProduct) {
  for (const bool packed : {false, true}) {
    Decomposed b;
    const Name x = b.random_input({5, 12});
    const auto project = [&](Index width) { return b.op("MatMul", {x, b.weights({12, width})}); };
    const Names parts = packed ? b.split(project(40), {20, 20}, 1) : Names{project(20), project(20)};
    const Name gate = b.op("Mul", {parts[0], b.op("Sigmoid", {parts[0]})});
    EXPECT_EQ(b.steps_to(b.op("Mul", {gate, parts[1]})),
              packed ? "MatMul SiLU+Mul" : "MatMul MatMul+SiLU Mul");
  }
}

TEST(Gates, FollowTheirDefinitions) {
  const auto result = [](const char* op, std::size_t inputs) {
    Builder b(28);
    Names names{b.input(floats({2}, {-1, 2})), b.constant(floats({2}, {2, -3}))};
    names.resize(inputs);
    return b.result(b.op(op, names));
  };
  EXPECT_TRUE(agree(result("com.microsoft:Gelu", 1), floats({2}, {-0.1586553F, 1.9544997F})));
  EXPECT_TRUE(agree(result("com.microsoft:BiasGelu", 2), floats({2}, {0.8413447F, -0.1586553F})));
  EXPECT_TRUE(agree(result("com.microsoft:FastGelu", 2), floats({2}, {0.8411920F, -0.1588080F})));
  EXPECT_TRUE(agree(result("com.microsoft:QuickGelu", 1), floats({2}, {-0.1542042F, 1.9356586F})));
  EXPECT_TRUE(agree(result("SwiGLU", 2), floats({2}, {-0.5378828F, -5.2847825F})));
}

}  // namespace
}  // namespace tilefold::test
