#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "reuse/scenes.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

Options frames(float tolerance, bool adaptive = true) {
  return with_reuse(ReuseMode::frames, tolerance, adaptive);
}

/// Plays a scene with small local changes, and expects the exact outputs at every step.
LayerReuse expect_exact(const Builder& network, const Options& options, int steps) {
  const Model model = network.model();
  Session exact = open(model, {.threads = 1});
  Session cached = open(model, options);
  Builder random;
  Picture picture(network.samples()[0]);
  for (int frame = 0; frame < steps; ++frame) {
    const Tensor input = picture.tensor();
    EXPECT_TRUE(agree(checked(cached.run(input)), checked(exact.run(input)), 2e-5)) << "frame " << frame;
    if (frame % 4 != 2) picture.scribble(random);
  }
  return totals(cached);
}

TEST(FrameCache, IsExactAtToleranceZeroWithEveryAlgorithmAndIsa) {
  const Builder network = varied_network({2, 3, 29, 34});
  Options options = frames(0, false);
  for (const std::string& isa : checked(cpu_info()).available) {
    options.isa = isa;
    for (const ConvAlgorithm conv : {ConvAlgorithm::direct, ConvAlgorithm::im2col, ConvAlgorithm::winograd_f2,
                                     ConvAlgorithm::winograd_f6}) {
      options.conv = conv;
      EXPECT_LT(expect_exact(network, options, 6).share_computed(), 0.6) << isa;
    }
  }
  options.optimize = false;
  expect_exact(network, options, 6);
}

TEST(FrameCache, FollowsWindowsOfEveryShape) {
  for (std::uint64_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Builder b(19, seed);
    const auto pair = [&](Index low, Index high) {
      return Shape{b.between(low, high), b.between(low, high)};
    };
    const auto windows = [&](Index most_padding) {
      const Shape before = pair(0, most_padding);
      const Shape after = pair(0, most_padding);
      return std::vector<Attr>{{"strides", pair(1, 2)},
                               {"pads", Shape{before[0], before[1], after[0], after[1]}}};
    };
    Index channels = b.between(1, 10);
    Name x = b.random_input({b.between(1, 3), channels, b.between(30, 40), b.between(30, 40)});
    for (int layer = 0; layer < 2; ++layer) {
      const Shape size = pair(1, 3);
      const Index outputs = b.between(1, 12);
      std::vector<Attr> attrs = windows(3);
      attrs.emplace_back("dilations", pair(1, 2));
      x = b.conv(x, {outputs, std::exchange(channels, outputs), size[0], size[1]}, attrs);
    }
    std::vector<Attr> attrs = windows(1);
    attrs.emplace_back("kernel_shape", pair(2, 3));
    b.output(b.op(seed % 2 == 0 ? "MaxPool" : "AveragePool", {x}, attrs));
    expect_exact(b, frames(0, seed % 3 == 0), 8);
  }
}

TEST(FrameCache, LayersBetweenConvolutionsSkipCleanPixels) {
  const Builder network = varied_network({1, 3, 64, 64});
  Session session = open(network.model(), frames(0, false));
  Builder random;
  Picture picture(network.samples()[0]);
  for (int frame = 0; frame < 10; ++frame, picture.scribble(random)) step(session, picture.tensor());
  const Plan plan = session.plan();
  const std::vector<LayerReuse> statistics = checked(session.reuse_statistics());
  for (const char* op : {"Conv+Add+Relu", "MaxPool", "Concat", "Tanh", "AveragePool"}) {
    const auto layer = std::ranges::find_if(
        plan.layers(), [&](const LayerInfo& info) { return info.op.find(op) != std::string::npos; });
    ASSERT_NE(layer, plan.layers().end()) << op;
    EXPECT_LT(statistics[static_cast<std::size_t>(layer - plan.layers().begin())].share_computed(), 0.4)
        << op;
  }
}

TEST(FrameCache, ASlowFadeNeverLeavesTheCacheFurtherOffThanTheTolerance) {
  // The filter copies its input, so the output shows what the cache holds.
  Builder b;
  std::vector<float> filter(9);
  filter[4] = 1;
  b.output(b.op("Conv", {b.random_input({1, 1, 24, 24}), b.constant(floats({1, 1, 3, 3}, filter))},
                {{"pads", Shape{1, 1, 1, 1}}}));
  constexpr float tolerance = 0.05F;
  Session session = open(b.model(), frames(tolerance, false));
  Picture picture(b.samples()[0]);
  float level = 1;  // every pixel's magnitude, and so the RMS
  float worst = 0;
  for (int frame = 0; frame < 600; ++frame, level *= frame < 400 ? 0.99F : 1.02F) {
    for (float& value : picture.values) value = std::copysign(level, value);
    const Picture output(step(session, picture.tensor()));
    for (std::size_t i = 0; i < output.values.size(); ++i) {
      worst = std::max(worst, std::abs(output.values[i] - picture.values[i]) / level);
    }
  }
  EXPECT_LE(worst, tolerance * 1.001F);
  EXPECT_GT(worst, tolerance * 0.8F);
  EXPECT_LT(totals(session).share_computed(), 0.3);
}

class Recovery : public testing::Test {
 protected:
  /// Expects the exact output, and then a nearly equal frame to be served from the cache.
  void expect_recovery(const Tensor& input) {
    EXPECT_TRUE(agree(step(session_, input), run_once(model_, {input})[0]));
    Picture noisy(input);
    for (float& value : noisy.values) value *= 1.001F;
    const LayerReuse before = totals(session_);
    EXPECT_TRUE(agree(step(session_, noisy.tensor()), run_once(model_, {input})[0]));
    const LayerReuse after = totals(session_);
    EXPECT_GT(after.hits, before.hits);
    EXPECT_EQ(after.hits - before.hits, after.tiles - before.tiles);
  }
  Tensor scene(const Shape& shape = {1, 3, 30, 30}) { return random_.random(shape); }

  Builder random_;
  Model model_ = small_network();
  Session session_ = open(model_, frames(0.02F));
};

TEST_F(Recovery, FromASceneCut) {
  expect_recovery(scene());
  expect_recovery(scene());
  expect_recovery(random_.random({1, 3, 30, 30}, -0.5F, 0.5F));
}

TEST_F(Recovery, FromABlackFirstFrame) {
  step(session_, floats({1, 3, 30, 30}, std::vector<float>(2700)));
  step(session_, floats({1, 3, 30, 30}, std::vector<float>(2700)));
  expect_recovery(scene());
}

TEST_F(Recovery, FromValuesThatAreNotFinite) {
  const Tensor clean = scene();
  for (const float bad : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    for (const std::size_t count : {1U, 2700U}) {
      session_.reset_reuse();
      expect_recovery(clean);
      Picture broken(clean);
      std::fill_n(broken.values.begin(), count, bad);
      EXPECT_FALSE(std::isfinite(step(session_, broken.tensor()).values<float>()[0]));
      // Two busy frames in a row make layers step aside for a few more.
      for (int frame = 0; frame < 4; ++frame)
        EXPECT_TRUE(agree(step(session_, clean), run_once(model_, {clean})[0]));
      expect_recovery(clean);
    }
  }
}

TEST_F(Recovery, FromAChangeOfShape) {
  for (const Shape& shape : {Shape{1, 3, 30, 30}, Shape{2, 3, 17, 41}, Shape{1, 3, 30, 30}})
    expect_recovery(scene(shape));
}

TEST_F(Recovery, FromABusySceneInWhichItStepsAside) {
  for (int frame = 0; frame < 20; ++frame) {
    const Tensor input = scene();
    EXPECT_TRUE(agree(step(session_, input), run_once(model_, {input})[0]));
  }
  EXPECT_EQ(session_.frame_statistics().runs_aside, 17U);
  const Tensor settled = scene();
  for (int frame = 0; frame < 3; ++frame) step(session_, settled);
  expect_recovery(settled);
}

TEST_F(Recovery, SessionsShareNothingAndAResetForgetsAll) {
  const Tensor input = scene();
  Picture nearly(input);
  for (float& value : nearly.values) value *= 1.01F;
  const Tensor first = step(session_, input);
  Session other = checked(session_.plan().session());
  const Tensor second = step(other, nearly.tensor());
  EXPECT_TRUE(agree(second, run_once(model_, {nearly.tensor()})[0]));
  EXPECT_FALSE(agree(second, first));
  EXPECT_TRUE(agree(step(session_, nearly.tensor()), first, 0));
  session_.reset_reuse();
  EXPECT_EQ(totals(session_).runs, 0U);
  EXPECT_TRUE(agree(step(session_, nearly.tensor()), second, 0));
}

TEST(FrameCache, KeepsWithinItsMemoryLimit) {
  const Builder network = varied_network({1, 3, 64, 64});
  Options options = frames(0, false);
  const std::size_t whole = expect_exact(network, options, 1).bytes;
  std::set<std::size_t> sizes;
  for (std::size_t tenths = 0; tenths < 16; ++tenths) {
    options.reuse.memory_limit = whole * tenths / 10;
    sizes.insert(expect_exact(network, options, 4).bytes);
    EXPECT_LE(*sizes.rbegin(), options.reuse.memory_limit);
  }
  EXPECT_GE(sizes.size(), 3U);  // nothing, some and all
}

class EitherMode : public testing::TestWithParam<ReuseMode> {};
INSTANTIATE_TEST_SUITE_P(Reuse, EitherMode, testing::Values(ReuseMode::frames, ReuseMode::cluster));

TEST_P(EitherMode, ResultsDoNotDependOnTheThreads) {
  const Model model = varied_network({1, 3, 72, 80}).model();
  Options options = with_reuse(GetParam(), 0.1F, GetParam() == ReuseMode::frames);
  options.reuse.scope = ClusterScope::runs;
  Session one = open(model, options);
  options.threads = 3;
  Session three = open(model, options);
  Builder random;
  Picture picture = flat_picture(random, {1, 3, 72, 80});
  for (int frame = 0; frame < 6; ++frame, picture.scribble(random)) {
    for (float& value : picture.values) value += static_cast<float>(random.between(-4, 4)) / 1024;
    const Tensor input = picture.tensor();
    EXPECT_TRUE(agree(checked(three.run(input)), checked(one.run(input)), 0));
  }
  EXPECT_GT(totals(one).hits, 0U);
  EXPECT_EQ(totals(three).hits, totals(one).hits);
}

TEST_P(EitherMode, TenThousandFramesAllocateNothing) {
  Builder b;
  b.output(b.conv(b.conv(b.random_input({1, 1, 6, 6}), {4, 1, 3, 3}), {2, 4, 1, 1}));
  Options options = with_reuse(GetParam(), 0.02F, GetParam() == ReuseMode::frames);
  options.reuse.scope = ClusterScope::runs;
  Session session = open(b.model(), options);
  Picture picture(b.samples()[0]);
  const Tensor input = Tensor::borrow(picture.shape, picture.values);
  const std::size_t before = allocation_count();
  for (int frame = 0; frame < 10'000; ++frame) {
    // Still and busy spells take turns.
    for (int i = 0; i < (frame % 200 < 150 ? frame % 2 : 36); ++i) {
      picture.values[static_cast<std::size_t>(b.between(0, 35))] = static_cast<float>(b.between(-99, 99));
    }
    ASSERT_TRUE(session.run(input));
  }
  EXPECT_EQ(allocation_count(), before);
  EXPECT_GT(totals(session).hits, 10'000U);
}

}  // namespace
}  // namespace tilefold::test
