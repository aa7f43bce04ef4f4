#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reuse/scenes.hpp"
#include "support/reference_conv.hpp"

namespace tilefold::test {
namespace {

using Floats = std::vector<float>;

Options cluster(float tolerance, bool adaptive = false) {
  return with_reuse(ReuseMode::cluster, tolerance, adaptive);
}

Floats random_floats(Builder& random, Index count) { return Picture(random.random({count})).values; }

/// One convolution through the public API, on NHWC images.
struct Layer {
  Layer(const ConvShape& conv_shape, Floats filters, const Options& options)
      : shape(conv_shape),
        weights(std::move(filters)),
        conv(checked(Conv2d::create(shape, {.weights = weights}, options))) {}

  Floats run(const Floats& input) {
    Floats output(static_cast<std::size_t>(shape.out_pixels() * shape.out_channels),
                  std::numeric_limits<float>::quiet_NaN());
    EXPECT_TRUE(conv.run(input, output));
    return output;
  }
  /// The greatest difference from the convolution of `input` by its definition.
  [[nodiscard]] double gap(const Floats& output, const Floats& input) const {
    const std::vector<double> exact = reference_conv(shape, input.data(), weights.data());
    double worst = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const double gap = std::abs(output[i] - exact[i]);
      worst = std::isnan(gap) ? std::numeric_limits<double>::infinity() : std::max(worst, gap);
    }
    return worst;
  }

  ConvShape shape;
  Floats weights;
  Conv2d conv;
};

Floats repeated(const Floats& values, int times) {
  Floats all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

constexpr Window padded3{.size = 3, .pad_begin = 1, .pad_end = 1};

TEST(Clustering, EqualTilesGiveTheExactResultInEveryForm) {
  const Builder network = varied_network({2, 3, 38, 44});
  const Model model = network.model();
  Builder random;
  const Tensor input = flat_picture(random, {2, 3, 38, 44}).tensor();
  const std::vector<Tensor> exact = run_once(model, {input});
  Options options = cluster(0);
  for (const ConvAlgorithm conv :
       {ConvAlgorithm::im2col, ConvAlgorithm::winograd_f2, ConvAlgorithm::winograd_f6}) {
    for (const Index granularity : {0, 1, 9}) {
      options.conv = conv;
      options.reuse.granularity = granularity;
      options.reuse.scope = granularity == 1 ? ClusterScope::picture : ClusterScope::runs;
      Session session = open(model, options);
      for (int run = 0; run < 2; ++run)
        EXPECT_TRUE(agree(checked(session.run(input)), exact, 2e-5)) << granularity;
      EXPECT_LT(totals(session).share_computed(), 0.5);
    }
  }
}

/// A few marks on a flat ground.
Picture drawing(Builder& random, const Shape& shape) {
  Picture picture(
      floats(shape, Floats(static_cast<std::size_t>(shape[0] * shape[1] * shape[2] * shape[3]), 0.5F)));
  for (int mark = 0; mark < 3; ++mark) picture.scribble(random);
  return picture;
}

TEST(Clustering, AChainOfLayersCopiesEveryPixelThatIsRead) {
  for (std::uint64_t seed = 0; seed < 48 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Builder b(19, seed);
    const Shape shape{b.between(1, 2), 1, b.between(30, 50), b.between(30, 50)};
    Name x = b.conv(b.random_input(shape), {24, 1, 5, 5}, {{"pads", Shape{2, 2, 2, 2}}});
    for (int layer = 0; layer < 3; ++layer) {
      if (b.between(0, 5) == 0) b.output(x);  // a second reader
      const Index stride = b.between(0, 7) == 0 ? 2 : 1;
      x = b.conv(x, {24, 24, 3, 3}, {{"pads", Shape{1, 1, 1, 1}}, {"strides", Shape{stride, 1}}});
    }
    b.output(x);
    const Model model = b.model();
    Options options = cluster(0, seed % 2 == 0);
    options.conv =
        std::array{ConvAlgorithm::winograd_f6, ConvAlgorithm::winograd_f2, ConvAlgorithm::direct}[seed % 3];
    options.reuse.scope = seed % 4 == 1 ? ClusterScope::runs : ClusterScope::batch;
    Session session = open(model, options);
    Session exact = open(model, {.threads = 1});
    // Busy pictures leave wrong values wherever a copy is then missed, and make layers rest.
    for (int run = 0; run < 6; ++run) {
      const Tensor input = run % 3 == 0 ? b.random(shape) : drawing(b, shape).tensor();
      EXPECT_TRUE(agree(checked(session.run(input)), checked(exact.run(input)), 5e-5)) << "run " << run;
    }
    EXPECT_TRUE(options.reuse.adaptive || totals(session).share_computed() < 0.9);
  }
}

TEST(Clustering, ALayerWithCheapRowsIsTakenInSquares) {
  const ConvShape shape{1, 120, 120, 1, 64, 1, {5}, {5}};
  Builder random;
  Layer layer(shape, random_floats(random, shape.weight_count()), cluster(0.001F, true));
  const Floats input = drawing(random, {1, 1, 120, 120}).values;
  EXPECT_LT(layer.gap(layer.run(input), input), 1e-4);
  EXPECT_LT(layer.conv.reuse_statistics().share_computed(), 0.2);
}

TEST(Clustering, TilesThatTheHashCannotPartStillFindTheirLikes) {
  // Many more kinds of tile than there are rounds, under a hash of one bit.
  const ConvShape shape{1, 1, 400, 4, 4, 1, {1}, {1}};
  Builder random;
  Options options = cluster(0);
  options.reuse.hash_bits = 1;
  Layer layer(shape, random_floats(random, shape.weight_count()), options);
  const Floats input = repeated(random_floats(random, Index{40} * 4), 10);
  EXPECT_LT(layer.gap(layer.run(input), input), 1e-5);
  EXPECT_LT(layer.conv.reuse_statistics().share_computed(), 0.2);
}

TEST(Clustering, FollowsWindowsOfEveryShapeOnEveryIsa) {
  const std::vector<std::string> isas = checked(cpu_info()).available;
  for (std::uint64_t seed = 0; seed < 90 && !HasFailure(); ++seed) {
    Builder random(19, seed);
    const auto window = [&] {
      return seed % 2 == 0 ? Window{3, 1, 1, random.between(0, 2), random.between(0, 2)}
                           : Window{random.between(1, 4), random.between(1, 3), random.between(1, 2),
                                    random.between(0, 4), random.between(0, 4)};
    };
    const ConvShape shape{3,
                          random.between(7, 16),
                          random.between(7, 16),
                          random.between(1, 18),
                          random.between(1, 20),
                          1,
                          window(),
                          window()};
    Options options = cluster(1e-6F);
    options.isa = isas[seed / 2 % isas.size()];
    options.conv = ConvAlgorithm::winograd;
    options.reuse.granularity = random.between(0, 1) * random.between(1, 8);
    options.reuse.hash_bits = static_cast<int>(random.between(1, 32));
    options.reuse.scope = static_cast<ClusterScope>(random.between(0, 2));
    Layer layer(shape, random_floats(random, shape.weight_count()), options);
    const Floats input = repeated(random_floats(random, shape.height * shape.width * shape.in_channels), 3);
    for (int run = 0; run < 2; ++run) EXPECT_LT(layer.gap(layer.run(input), input), 1e-3) << "seed " << seed;
  }
}

TEST(Clustering, NoMemberLiesFurtherOffThanTheTolerance) {
  // The filter copies its input, so the output shows each tile's representative.
  const ConvShape shape{.height = 48, .width = 48, .y = padded3, .x = padded3};
  Builder random;
  for (const ConvAlgorithm conv : {ConvAlgorithm::im2col, ConvAlgorithm::winograd_f2}) {
    Options options = cluster(0.02F);
    options.conv = conv;
    options.reuse.hash_bits = 2;  // so that the check, not the hash, must do the work
    options.reuse.scope = ClusterScope::runs;
    Layer layer(shape, {0, 0, 0, 0, 1, 0, 0, 0, 0}, options);
    for (int run = 0; run < 4; ++run) {
      const Floats input = Picture(random.random({shape.out_pixels()}, 0.98F, 1.02F)).values;
      const double gap = layer.gap(layer.run(input), input);
      EXPECT_LE(gap, 0.0202);
      EXPECT_GT(gap, 0.015);
    }
  }
}

TEST(Clustering, TheScopeSaysWhereItLooks) {
  const ConvShape shape{4, 12, 12, 8, 8, 1, padded3, padded3};
  Builder random;
  const Floats input = repeated(random_floats(random, Index{12} * 12 * 8), 4);
  const auto share_in_second_run = [&](ClusterScope scope, bool reset) {
    Options options = cluster(0.001F);
    options.reuse.scope = scope;
    options.reuse.hash_bits = 32;
    Layer layer(shape, random_floats(random, shape.weight_count()), options);
    layer.run(input);
    if (reset) layer.conv.reset_reuse();
    const LayerReuse first = layer.conv.reuse_statistics();
    EXPECT_LT(layer.gap(layer.run(input), input), 1e-3);
    const LayerReuse both = layer.conv.reuse_statistics();
    return LayerReuse{.tiles = both.tiles - first.tiles, .hits = both.hits - first.hits}.share_computed();
  };
  EXPECT_EQ(share_in_second_run(ClusterScope::picture, false), 1);
  EXPECT_EQ(share_in_second_run(ClusterScope::batch, false), 0.25);
  EXPECT_LT(share_in_second_run(ClusterScope::runs, false), 0.05);
  EXPECT_EQ(share_in_second_run(ClusterScope::runs, true), 0.25);
}

TEST(Clustering, ThePublishedFormTakesTheMeanOfTilesWithEqualSigns) {
  const ConvShape shape{2, 10, 10, 4, 6, 1, padded3, padded3};
  Builder random;
  const Floats picture = random_floats(random, 400);
  Floats input = picture;
  Floats mean;
  for (const float value : picture) {
    input.push_back(4 * value);
    mean.push_back(2.5F * value);
  }
  for (const ConvAlgorithm conv : {ConvAlgorithm::im2col, ConvAlgorithm::winograd_f2}) {
    Options options = cluster(0);
    options.conv = conv;
    options.reuse = {.mode = ReuseMode::cluster, .hash_bits = 32, .granularity = 2, .verified = false};
    Layer layer(shape, random_floats(random, shape.weight_count()), options);
    EXPECT_LT(layer.gap(layer.run(input), repeated(mean, 2)), 1e-4);
    EXPECT_EQ(layer.conv.reuse_statistics().share_computed(), 0.5);
  }
}

TEST(Clustering, RestsWhileNothingRepeatsAndThenComesBack) {
  const Model model = small_network();
  Options options = cluster(0.001F, true);
  options.isa = "scalar";  // whose arithmetic is dear enough for so small a layer to gain
  Session session = open(model, options);
  Builder random;
  const Tensor busy = random.random({1, 3, 26, 26});
  const Tensor exact = run_once(model, {busy}, {.isa = "scalar"})[0];
  for (int run = 0; run < 8; ++run) EXPECT_TRUE(agree(step(session, busy), exact, 0));
  EXPECT_GT(totals(session).runs_aside, 0U);
  EXPECT_EQ(totals(session).hits, 0U);
  const Tensor flat = flat_picture(random, {1, 3, 26, 26}).tensor();
  for (int run = 0; run < 8; ++run) step(session, flat);
  EXPECT_GT(totals(session).hits, 0U);
}

TEST(Clustering, NaNStaysInItsOwnRunAndTheStoreWithinItsLimit) {
  const Model model = small_network();
  Options options = cluster(0.001F);
  options.reuse.scope = ClusterScope::runs;
  options.reuse.memory_limit = 200'000;
  Session session = open(model, options);
  Builder random;
  Picture picture = flat_picture(random, {1, 3, 26, 26});
  const Tensor clean = picture.tensor();
  picture.at(0, 0, 14, 14) = std::numeric_limits<float>::quiet_NaN();
  Picture output(step(session, picture.tensor()));
  EXPECT_TRUE(std::isnan(output.at(0, 0, 14, 14)));
  EXPECT_FALSE(std::isnan(output.at(0, 0, 25, 3)));
  EXPECT_TRUE(agree(step(session, clean), run_once(model, {clean})[0], 1e-3));
  EXPECT_LE(totals(session).bytes, 200'000U);
  EXPECT_GT(totals(session).bytes, 100'000U);
}

}  // namespace
}  // namespace tilefold::test
