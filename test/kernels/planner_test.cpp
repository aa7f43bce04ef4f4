// The choice of algorithm: forcing, the memory budget, the weight cache, tuning and its file.
#include <algorithm>

#include "core/platform.hpp"
#include "kernels/layer.hpp"

namespace tilefold::test {
namespace {

TILEFOLD_ISA_SUITE(Planning);

using enum ConvAlgorithm;

std::unique_ptr<const Convolution> prepare(ConvPlanner& planner, const ConvShape& shape) {
  const std::vector<float> weights(static_cast<std::size_t>(shape.weight_count()), 0.1F);
  return planner.prepare({shape, channels_last_strides(shape, shape.in_channels)}, {.data = weights.data()});
}

std::unique_ptr<const Convolution> prepare(const Options& options, const ConvShape& shape) {
  ConvPlanner planner(options);
  return prepare(planner, shape);
}

std::string chosen(const Options& options, const ConvShape& shape) {
  return prepare(options, shape)->algorithm();
}

TEST_P(Planning, AForcedAlgorithmRunsWhereItApplies) {
  for (const Index groups : {1, 2}) {
    const ConvShape three = square_conv(9, 28, 28, 3, 1, groups);  // groups of 14 have no kernel of their own
    EXPECT_EQ(chosen(options(direct), three), "direct");
    EXPECT_EQ(chosen(options(im2col), three), "im2col");
    EXPECT_EQ(chosen(options(winograd_f2), three), "winograd F(2,3)");
    EXPECT_EQ(chosen(options(winograd_f4), three), "winograd F(4,3)");
    EXPECT_EQ(chosen(options(winograd_f6), three), "winograd F(6,3)");
    EXPECT_TRUE(mentions(chosen(options(winograd), three), "winograd"));
  }
}

TEST_P(Planning, AnExactLayerGetsWinogradOnlyByForce) {
  const ConvShape shape = square_conv(48, 64, 64, 3);
  const std::vector<float> sixteenths(static_cast<std::size_t>(shape.weight_count()), 0.1875F);
  const auto exact = [&](ConvPlanner& planner) {
    return planner.prepare({shape, channels_last_strides(shape, 64)}, {.data = sixteenths.data()})
        ->algorithm();
  };
  // One planner, as it remembers its choice for each kind of layer.
  ConvPlanner planner(options());
  EXPECT_TRUE(mentions(prepare(planner, shape)->algorithm(), "winograd"));
  EXPECT_EQ(exact(planner), "direct");
  EXPECT_TRUE(mentions(prepare(planner, shape)->algorithm(), "winograd"));
  ConvPlanner forced(options(winograd));
  EXPECT_TRUE(mentions(exact(forced), "winograd"));
}

TEST_P(Planning, FiveByFiveHasOneWinogradVariant) {
  const ConvShape five = square_conv(9, 16, 16, 5);
  EXPECT_TRUE(chosen(options(winograd), five).starts_with("winograd"));
  EXPECT_EQ(chosen(options(winograd_f4), five), "winograd F(4,5)");
  EXPECT_EQ(chosen(options(winograd_f6), five), chosen(options(), five));
}

TEST_P(Planning, FewChannelsAreReadInBands) {
  const ConvShape first = square_conv(30, 3, 16, 7, 2);
  EXPECT_EQ(chosen(options(direct), first), "direct, banded");
  EXPECT_EQ(chosen(options(im2col), first), "im2col");
}

TEST_P(Planning, WinogradTakesDilatedAndOblongFilters) {
  ConvShape dilated = square_conv(24, 16, 16, 3);
  dilated.x.dilation = dilated.y.dilation = 2;
  EXPECT_EQ(chosen(options(winograd_f4), dilated), "winograd F(4,3)");
  ConvShape oblong = square_conv(9, 16, 16, 3);
  oblong.y.size = 5;
  EXPECT_EQ(chosen(options(winograd), oblong), "winograd, rows");
}

TEST_P(Planning, WinogradGivesWayWhereItDoesNotApply) {
  for (const ConvShape& shape : {square_conv(9, 16, 16, 3, 2), square_conv(9, 16, 16, 1)}) {
    EXPECT_FALSE(chosen(options(), shape).starts_with("winograd"));
    EXPECT_EQ(chosen(options(winograd), shape), chosen(options(), shape));
  }
}

TEST_P(Planning, DepthwiseLayersIgnoreForcing) {
  for (const ConvAlgorithm algorithm : every_algorithm) {
    EXPECT_EQ(chosen(options(algorithm), square_conv(9, 16, 16, 3, 1, 16)), "depthwise");
  }
}

TEST_P(Planning, NarrowGroupsShareVectorsWhereTheIsaCan) {
  EXPECT_EQ(chosen(options(), square_conv(16, 32, 32, 3, 2, 8)) == "direct, grouped",
            kernels().grouped != nullptr);
}

TEST_P(Planning, DirectNeedsNoWorkspace) {
  for (const ConvShape& shape :
       {square_conv(30, 8, 16, 3), square_conv(9, 28, 28, 5, 2, 2), square_conv(9, 64, 16, 1)}) {
    EXPECT_EQ(prepare(options(direct), shape)->workspace_bytes(), 0U) << describe(shape);
  }
}

TEST_P(Planning, WideOrLongFiltersTakeLittleMemory) {
  constexpr Index far = 1'000'000;
  ConvShape strided = square_conv(4, 3, 8, 3);
  strided.x = {3, far, 1, far, far};
  ConvShape dilated = square_conv(4, 3, 8, 3);
  dilated.y = dilated.x = {3, 1, 1000, 1000, 1000};
  const ConvShape audio{.width = 100'000, .in_channels = 8, .out_channels = 8, .x = {.size = 200}};
  for (const ConvShape& shape : {strided, dilated, audio}) {
    for (const ConvAlgorithm algorithm : {automatic, direct}) {
      const auto convolution = prepare(options(algorithm), shape);
      EXPECT_LT(convolution->packed_bytes() + convolution->workspace_bytes(), 20'000'000U) << describe(shape);
    }
  }
}

TEST_P(Planning, TheCostModelTakesWinogradForALargeLayerUnlessMemoryForbids) {
  const ConvShape shape = square_conv(56, 64, 64, 3);
  EXPECT_TRUE(mentions(chosen(options(), shape), "winograd"));
  Options frugal = options();
  frugal.memory_budget = 0;
  EXPECT_EQ(chosen(frugal, shape), "direct");
}

TEST_P(Planning, LayersShareTheMemoryBudget) {
  const ConvShape shape = square_conv(28, 48, 48, 3);
  const std::size_t least = prepare(options(direct), shape)->packed_bytes();
  for (const int threads : {1, 3}) {
    for (const std::size_t budget : {1000U, 300'000U, 1'000'000U, 3'000'000U}) {
      Options limited = options(automatic, threads);
      limited.memory_budget = budget;
      ConvPlanner planner(limited);
      std::size_t weights = 0;
      std::size_t workspace = 0;
      for (int layer = 0; layer < 6; ++layer) {
        const auto convolution = prepare(planner, shape);
        weights += std::max(convolution->packed_bytes(), least) - least;
        workspace = std::max(workspace, convolution->workspace_bytes());
      }
      EXPECT_LE(weights + workspace, budget);
    }
  }
}

TEST_P(Planning, NoFormOfAWeightIsPackedTwice) {
  Random random;
  for (const ConvShape& shape :
       {square_conv(7, 16, 16, 3), square_conv(7, 3, 16, 3), square_conv(7, 16, 16, 3, 1, 16)}) {
    const Layer layer(random, shape);
    WeightCache cache;
    Weights weights = layer.weights();
    weights.cache = &cache;
    const auto forms_after_every_algorithm = [&] {
      for (const ConvAlgorithm algorithm : every_algorithm) {
        EXPECT_TRUE(layer.computed_by(*ConvPlanner(options(algorithm)).prepare(layer.problem(), weights)));
      }
      return cache.size();
    };
    const std::size_t forms = forms_after_every_algorithm();
    EXPECT_GE(forms, 1U);
    EXPECT_EQ(forms_after_every_algorithm(), forms);
    weights.id = 1;
    EXPECT_EQ(forms_after_every_algorithm(), 2 * forms);
  }
}

// The same seed gives each layer the same weights, as when one tensor serves several nodes and plans.
TEST(WeightCaching, KeepsApartFormsForOtherIsasLayoutsAndGeometry) {
  WeightCache cache;
  ConvShape flat = square_conv(6, 8, 24, 3);
  flat.y = {1};
  flat.x = {9, 1, 1, 4, 4};
  for (const ConvShape& shape :
       {square_conv(6, 8, 24, 3), square_conv(1, 8, 24, 3), square_conv(13, 8, 24, 3, 2),
        square_conv(6, 16, 24, 3, 1, 2), square_conv(6, 72, 24, 1), square_conv(6, 3, 64, 3), flat}) {
    for (const Layout layout : {Layout::channels_last, Layout::planar}) {
      Random random;
      const Layer layer(random, shape, {.layout = layout});
      Weights weights = layer.weights();
      weights.cache = &cache;
      for (const std::string& isa : isa_names()) {
        for (const ConvAlgorithm algorithm : {direct, im2col, winograd_f2, winograd_f4}) {
          ConvPlanner planner({.threads = 1, .isa = isa, .conv = algorithm});
          EXPECT_TRUE(layer.computed_by(*planner.prepare(layer.problem(), weights))) << isa;
        }
      }
    }
  }
}

TEST(WeightCaching, KeepsApartFormsWithOtherScales) {
  WeightCache cache;
  const auto packed_with = [&](std::vector<float> scale) {
    return Weights{.scale = scale, .cache = &cache}.packed("form", 4, [](const Buffer&) {});
  };
  const PackedWeights first = packed_with({1, 2});
  EXPECT_EQ(packed_with({1, 2}), first);
  EXPECT_NE(packed_with({1, 3}), first);
  EXPECT_NE(packed_with({}), first);
}

TEST(Tuning, GivesRightResultsAndCachesOnlyTheWinner) {
  Random random;
  for (const ConvShape& shape :
       {square_conv(8, 16, 16, 3), square_conv(8, 3, 16, 3), square_conv(4, 16, 16, 1)}) {
    const Layer layer(random, shape,
                      {.layout = shape.in_channels == 3 ? Layout::planar : Layout::channels_last,
                       .gated = takes_gate(shape)});
    WeightCache cache;
    Weights weights = layer.weights();
    weights.cache = &cache;
    EXPECT_TRUE(
        layer.computed_by(*ConvPlanner({.threads = 1, .tune = true}).prepare(layer.problem(), weights)));
    EXPECT_EQ(cache.size(), 1U);
  }
}

class TuningFile : public testing::Test {
 protected:
  /// Saves `algorithm` as the choice for `shape_`.
  void save(const std::string& algorithm) const {
    ConvPlanner planner({.threads = 1, .tune = true});
    const std::string tuned = prepare(planner, shape_)->algorithm();
    ASSERT_EQ(planner.choices().size(), 1U);
    EXPECT_EQ(planner.choices().begin()->second, tuned);
    write_tuning_file(path_, {{planner.choices().begin()->first, algorithm}});
  }

  [[nodiscard]] std::string error_reading(std::string_view contents) const {
    write_file(path_, contents);
    return error_of([&] { const ConvPlanner planner({.tuning_file = path_}); });
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path("tuning.txt");
  ConvShape shape_ = square_conv(8, 16, 16, 3);
};

TEST_F(TuningFile, OverridesTheCostModel) {
  for (const std::string algorithm : {"im2col", "winograd F(6,3)", "direct"}) {
    save(algorithm);
    EXPECT_EQ(chosen({.tuning_file = path_}, shape_), algorithm);
    EXPECT_EQ(ConvPlanner({.tuning_file = path_}).choices(), read_tuning_file(path_));
  }
}

TEST_F(TuningFile, LeavesOtherLayersToTheCostModel) {
  save("im2col");
  const ConvShape other = square_conv(56, 64, 64, 3);
  EXPECT_EQ(chosen({.tuning_file = path_}, other), chosen({}, other));
}

TEST_F(TuningFile, YieldsToForcingAndToTheBudget) {
  save("winograd F(6,3)");
  EXPECT_EQ(chosen({.conv = im2col, .tuning_file = path_}, shape_), "im2col");
  EXPECT_EQ(chosen({.memory_budget = 0, .tuning_file = path_}, shape_), "direct");
}

TEST_F(TuningFile, CannotImposeAnAlgorithmThatDoesNotApply) {
  for (const std::string algorithm : {"winograd F(4,5)", "depthwise"}) {
    save(algorithm);
    std::string used;
    const std::string error = error_of([&] { used = chosen({.tuning_file = path_}, shape_); });
    EXPECT_TRUE(used == chosen({}, shape_) || mentions(error, algorithm)) << used;
  }
}

TEST_F(TuningFile, IsNotReadWhenChoicesAreHandedOn) {
  save("im2col");
  const ConvChoices earlier = read_tuning_file(path_);
  ConvPlanner planner({.tuning_file = folder_.path("missing")}, &earlier);
  EXPECT_EQ(prepare(planner, shape_)->algorithm(), "im2col");
}

TEST_F(TuningFile, ReadsTheSameAfterAnEditorSavedIt) {
  save("winograd F(6,3)");
  const ConvChoices choices = read_tuning_file(path_);
  const std::string text(read_file(path_).text());
  std::string windows;
  for (const char letter : text) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  for (const std::string& contents :
       {windows, "\xef\xbb\xbf" + text, text + "\n\n", text.substr(0, text.size() - 1)}) {
    ASSERT_EQ(error_reading(contents), "");
    EXPECT_EQ(read_tuning_file(path_), choices);
  }
}

TEST_F(TuningFile, IsNamedWhenMissingDamagedOrOfAnotherVersion) {
  EXPECT_TRUE(mentions(error_of([&] { const ConvPlanner planner({.tuning_file = path_}); }), path_));
  save("direct");
  const std::string text(read_file(path_).text());
  std::string newer = text;
  newer.insert(newer.find_first_of("0123456789"), "9");
  for (const std::string& contents :
       {std::string(), std::string("\0\x1b\xff", 3), text + "nonsense\n", newer}) {
    EXPECT_TRUE(mentions(error_reading(contents), path_)) << quote(contents);
  }
}

}  // namespace
}  // namespace tilefold::test
