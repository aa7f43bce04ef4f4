// The noise gate, on synthetic cameras. Most models here copy their input, so that the output shows what is
// held.
#include <cmath>
#include <functional>
#include <numbers>

#include "core/arithmetic.hpp"
#include "reuse/scenes.hpp"
#include "support/allocations.hpp"
#include "support/float16.hpp"

namespace tilefold::test {
namespace {

constexpr Index height = 125;  // neither is a multiple of a block
constexpr Index width = 157;
constexpr Index channels = 3;
const Shape shape{1, channels, height, width};

/// Grey levels at a place.
using Scene = std::function<float(Index y, Index x)>;

/// Has dark, bright, flat and textured parts.
float room(Index y, Index x) {
  const auto v = static_cast<float>(y);
  const auto u = static_cast<float>(x);
  return 125 + 70 * std::sin(u / 31) * std::cos(v / 23) +
         (y > 60 ? 25 * std::sin(u * 0.9F) * std::sin(v * 0.7F) : 0);
}

Scene with_square(Index top, Index left, float contrast) {
  return [=](Index y, Index x) {
    return room(y, x) + (y >= top && y < top + 12 && x >= left && x < left + 12 ? contrast : 0);
  };
}

enum class Grain : std::uint8_t { white, grey, by_brightness, blurred };

constexpr std::size_t plane = height * width;

/// Drawn once, as tests are not optimised, and by Box and Muller's method, as the standard's differs among
/// libraries.
const std::vector<float>& normal_numbers() {
  static const std::vector<float> numbers = [] {
    const Tensor uniform = Builder().random({2, 8 * plane}, 1e-7F, 1);
    const std::span<const float> u = uniform.values<float>();
    std::vector<float> drawn;
    for (std::size_t i = 0; i < u.size(); i += 2)
      drawn.push_back(std::sqrt(-2 * std::log(u[i])) * std::cos(2 * std::numbers::pi_v<float> * u[i + 1]));
    return drawn;
  }();
  return numbers;
}

struct Camera {
  float sigma = 3;
  Grain grain = Grain::white;
  std::size_t start = 0;

  Tensor shoot(const Scene& scene) {
    start = (start + 30'011) % (4 * plane);
    const float* noise = normal_numbers().data() + start;
    std::vector<float> levels(channels * plane);
    for (std::size_t pixel = 0; pixel < plane; ++pixel) {
      const float level = scene(static_cast<Index>(pixel / width), static_cast<Index>(pixel % width));
      const float deviation = grain == Grain::by_brightness ? sigma * std::sqrt(level / 125) : sigma;
      for (std::size_t i = pixel; i < channels * plane; i += plane) {
        const float* own = noise + (grain == Grain::grey ? pixel : i);
        const float gap =
            grain == Grain::blurred ? (own[0] + own[1] + own[width] + own[width + 1]) / 2 : *own;
        levels[i] = std::round(level + deviation * gap);
      }
    }
    return floats(shape, levels);
  }
};

Name copy_of(Builder& b, const Name& x) {
  std::vector<float> filter(channels * channels * 9);
  for (std::size_t c = 0; c < channels; ++c) filter[(c * channels + c) * 9 + 4] = 1;
  return b.op("Conv", {x, b.constant(floats({channels, channels, 3, 3}, filter))},
              {{"pads", Shape{1, 1, 1, 1}}});
}

Model copier() {
  Builder b;
  b.output(copy_of(b, copy_of(b, copy_of(b, b.random_input(shape)))));
  return b.model();
}

const Options gated{.threads = 1, .reuse = {.mode = ReuseMode::frames}};

struct Gap {
  double mean = 0;
  double rms = 0;
};

Gap gap_between(const Tensor& output, const Scene& scene, Range rows = {0, height},
                Range columns = {0, width}) {
  Picture picture(output);
  const auto count = static_cast<double>(rows.size() * columns.size());
  Gap gap;
  for (Index y = rows.begin; y < rows.end; ++y) {
    for (Index x = columns.begin; x < columns.end; ++x) {
      const double own = picture.at(0, 1, y, x) - scene(y, x);
      gap.mean += own / count;
      gap.rms += own * own / count;
    }
  }
  return {gap.mean, std::sqrt(gap.rms)};
}

TEST(NoiseGate, HoldsAnIdleSceneAndSaysSo) {
  for (const Grain grain : {Grain::white, Grain::grey, Grain::by_brightness, Grain::blurred}) {
    for (const float sigma : {1.0F, 3.0F, 8.0F}) {
      SCOPED_TRACE(testing::Message() << "grain " << static_cast<int>(grain) << ", sigma " << sigma);
      Camera camera{sigma, grain};
      Session session = open(copier(), gated);
      Tensor last = step(session, camera.shoot(room));
      EXPECT_FALSE(session.unchanged());
      for (int frame = 1; frame < 16; ++frame) {
        const Tensor output = step(session, camera.shoot(room));
        EXPECT_EQ(session.unchanged(), static_cast<bool>(agree(output, last, 0)));
        last = output;
      }
      EXPECT_GE(session.frame_statistics().runs_unchanged, 14U);
      EXPECT_NEAR(session.frame_statistics().noise, sigma, 0.12 * sigma);
    }
  }
}

TEST(NoiseGate, IsNotMisledByTheBarsOfALetterbox) {
  Camera camera;
  Session session = open(copier(), gated);
  for (int frame = 0; frame < 10; ++frame) {
    Picture picture(camera.shoot(room));
    for (Index c = 0; c < channels; ++c) std::fill_n(&picture.at(0, c, 0, 0), 70 * width, 114);
    step(session, picture.tensor());
  }
  EXPECT_EQ(session.frame_statistics().runs_unchanged, 9U);
}

TEST(NoiseGate, ShowsASmallFaintObjectAtOnceWhereverItIs) {
  for (const Grain grain : {Grain::white, Grain::grey, Grain::by_brightness}) {
    Camera camera{3, grain};
    Session session = open(copier(), gated);
    Builder random;
    for (int frame = 0; frame < 40; ++frame) {
      // The first two are in the corners, where blocks overlap.
      const Index top = frame < 2 ? frame * (height - 12) : random.between(0, height - 12);
      const Index left = frame < 2 ? frame * (width - 12) : random.between(0, width - 12);
      const Scene scene = with_square(top, left, frame % 2 == 0 ? 15 : -15);
      const Tensor output = step(session, camera.shoot(scene));
      EXPECT_LT(std::abs(gap_between(output, scene, {top, top + 12}, {left, left + 12}).mean), 5) << frame;
      EXPECT_LT(gap_between(output, scene).rms, 1.15 * camera.sigma) << frame;
    }
    EXPECT_LT(totals(session).share_computed(), 0.4);
  }
}

TEST(NoiseGate, FollowsASlowObject) {
  Camera camera;
  Session session = open(copier(), gated);
  for (Index frame = 0; frame < 90; ++frame) {
    const Index left = 20 + frame / 3;
    const Scene scene = with_square(30, left, 15);
    const Tensor output = step(session, camera.shoot(scene));
    EXPECT_LT(std::abs(gap_between(output, scene, {30, 42}, {left, left + 12}).mean), 5) << frame;
  }
}

TEST(NoiseGate, LetsAFadeThroughAndThenRests) {
  Camera camera;
  Session session = open(copier(), gated);
  for (int frame = 0; frame < 310; ++frame) {
    const float light = 1 - 0.3F * static_cast<float>(std::min(frame, 300)) / 300;
    const Scene scene = [&](Index y, Index x) { return light * room(y, x); };
    const Gap gap = gap_between(step(session, camera.shoot(scene)), scene);
    EXPECT_LT(std::abs(gap.mean), 0.8) << frame;  // a quarter of the tolerance, and one frame's step
    EXPECT_LT(gap.rms, 1.1 * camera.sigma) << frame;
  }
  EXPECT_TRUE(session.unchanged());
}

TEST(NoiseGate, TakesNoPanForNoiseAndRemembersTheNoiseThroughOne) {
  for (const int idle_frames : {0, 5}) {
    Camera camera;
    Session session = open(copier(), gated);
    for (int frame = 0; frame < idle_frames; ++frame) step(session, camera.shoot(room));
    Index left = 0;
    const Scene scene = [&](Index y, Index x) { return room(y, x + left); };
    for (; left < 60; left += 3) {
      EXPECT_LT(gap_between(step(session, camera.shoot(scene)), scene).rms, 1.3 * camera.sigma) << left;
      EXPECT_LT(session.frame_statistics().noise, 1.5 * camera.sigma) << left;
    }
    EXPECT_GE(session.frame_statistics().runs_aside, 12U);
    for (int frame = 0; frame < 24; ++frame) step(session, camera.shoot(scene));
    EXPECT_TRUE(session.unchanged());
  }
}

TEST(NoiseGate, FollowsTheNoiseUpAndDown) {
  Camera camera;
  Session session = open(copier(), gated);
  for (const float sigma : {2.0F, 7.0F, 1.0F}) {
    camera.sigma = sigma;
    for (int frame = 0; frame < 30; ++frame) step(session, camera.shoot(room));
    EXPECT_NEAR(session.frame_statistics().noise, sigma, 0.1 * sigma);
    EXPECT_TRUE(session.unchanged());
  }
}

TEST(NoiseGate, IsOnAsTheOptionsSay) {
  const auto unchanged_runs = [](ReuseOptions reuse) {
    reuse.mode = ReuseMode::frames;
    Camera camera;
    Session session = open(copier(), {.reuse = reuse});
    for (int frame = 0; frame < 4; ++frame) step(session, camera.shoot(room));
    return session.frame_statistics().runs_unchanged;
  };
  EXPECT_EQ(unchanged_runs({}), 3U);
  EXPECT_EQ(unchanged_runs({.noise_gate = false}), 0U);
  EXPECT_EQ(unchanged_runs({.tolerance = 0}), 0U);
  EXPECT_EQ(unchanged_runs({.tolerance = 0, .noise_gate = true}), 3U);
  EXPECT_EQ(unchanged_runs({.noise = 3}), 3U);
  EXPECT_EQ(unchanged_runs({.noise = 1}), 0U);
}

TEST(NoiseGate, TakesBytesWithTheirChannelsLast) {
  Builder b;
  std::vector<std::uint8_t> bytes(channels * height * width);
  const Tensor input = Tensor::borrow({1, height, width, channels}, bytes);
  b.output(copy_of(
      b, b.op("Transpose", {b.op("Cast", {b.input(input)}, {{"to", 1}})}, {{"perm", Shape{0, 3, 1, 2}}})));
  Camera camera;
  Session session = open(b.model(), gated);
  for (int frame = 0; frame < 6; ++frame) {
    const Scene scene = with_square(113, 140, frame < 4 ? 0 : 15);
    Picture picture(camera.shoot(scene));
    for (Index i = 0; i < std::ssize(bytes); ++i)
      bytes[i] = static_cast<std::uint8_t>(picture.values[i % channels * height * width + i / channels]);
    EXPECT_LT(std::abs(gap_between(step(session, input), scene, {113, 125}, {140, 152}).mean), 5);
    EXPECT_EQ(session.unchanged(), frame % 4 != 0) << frame;
  }
}

TEST(NoiseGate, GivesTheLastOutputsToTheCallersBuffersAndMindsOtherInputs) {
  Builder b;
  const Name picture = b.random_input(shape);
  b.output(b.op("Mul", {copy_of(b, picture), b.random_input({1})}));
  Camera camera;
  Session session = open(b.model(), gated);
  for (int frame = 0; frame < 4; ++frame) {
    const float gain = frame < 2 ? 1 : 2;
    std::vector<float> buffer(channels * height * width);
    const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(buffer))};
    ASSERT_TRUE(session.run(std::vector{camera.shoot(room), floats({1}, {gain})}, buffers));
    EXPECT_EQ(session.unchanged(), frame % 2 == 1);
    EXPECT_LT(gap_between(floats(shape, buffer), [&](Index y, Index x) { return gain * room(y, x); }).rms,
              3.2 * gain);
  }
}

bool shows_square(const Tensor& output, const Scene& scene, Index top, Index left) {
  return std::abs(gap_between(output, scene, {top, top + 12}, {left, left + 12}).mean) < 5;
}

TEST(NoiseGate, FindsThePictureInEveryLayout) {
  for (const Shape& axes : {Shape{1, 2, 3}, Shape{2, 3, 1}, Shape{0, 2, 3, 1}}) {
    for (const bool rescales : {false, true}) {
      Builder b;
      Shape given;
      for (const Index axis : axes) given.push_back(shape[axis]);
      const bool is_planar = axes.back() == 3;
      Name x = b.random_input(given);
      if (rescales) x = b.op("Abs", {x});
      if (axes.size() == 3) x = b.op("Unsqueeze", {x, b.list({0})});
      b.output(copy_of(b, is_planar ? x : b.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}})));
      Camera camera;
      Session session = open(b.model(), gated);
      for (int frame = 0; frame < 4; ++frame) {
        const Scene scene = with_square(40, 50, frame < 3 ? 0 : 15);
        const Picture picture(camera.shoot(scene));
        std::vector<float> values = picture.values;
        for (std::size_t i = 0; i < values.size() && !is_planar; ++i)
          values[i] = picture.values[i % channels * plane + i / channels];
        EXPECT_TRUE(shows_square(step(session, floats(given, values)), scene, 40, 50));
        EXPECT_EQ(session.unchanged(), frame % 3 != 0);
      }
    }
  }
}

TEST(NoiseGate, AllowsForAnOffsetThatTheModelTakesAway) {
  Builder b;
  b.output(copy_of(b, b.op("Sub", {b.random_input(shape), b.constant(floats({}, {10'000}))})));
  Camera camera{0};
  Session session = open(b.model(), gated);
  for (const float contrast : {0.0F, 0.0F, 15.0F}) {
    const Scene scene = with_square(40, 50, contrast);
    const Tensor output = step(session, camera.shoot([&](Index y, Index x) { return 10'000 + scene(y, x); }));
    EXPECT_TRUE(shows_square(output, scene, 40, 50));
  }
}

TEST(NoiseGate, ForgetsNoiseThatHasStopped) {
  Camera camera{20};
  Session session = open(copier(), gated);
  for (int frame = 0; frame < 5; ++frame) step(session, camera.shoot(room));
  camera.sigma = 0;
  for (int frame = 0; frame < 4; ++frame) step(session, camera.shoot(room));
  EXPECT_EQ(session.frame_statistics().noise, 0);
  EXPECT_TRUE(
      shows_square(step(session, camera.shoot(with_square(44, 52, 15))), with_square(44, 52, 15), 44, 52));
}

TEST(NoiseGate, IsNotBlindedByFlickerElsewhere) {
  Camera water{20};
  Camera clean{0};
  Session session = open(copier(), gated);
  for (int frame = 0; frame < 6; ++frame) {
    const Scene scene = with_square(20, 52, frame < 5 ? 0 : 15);
    Picture picture(clean.shoot(scene));
    Picture flicker(water.shoot(scene));
    for (Index c = 0; c < channels; ++c)
      std::copy_n(&flicker.at(0, c, 72, 0), (height - 72) * width, &picture.at(0, c, 72, 0));
    EXPECT_TRUE(shows_square(step(session, picture.tensor()), scene, 20, 52));
  }
  EXPECT_GT(session.frame_statistics().noise, 15);
}

TEST(NoiseGate, TakesAGivenNoiseForTheFirstPictureOnly) {
  Builder b;
  b.output(copy_of(b, b.random_input(shape)));
  b.output(copy_of(b, b.random_input(shape)));
  Camera camera;
  Session session = open(b.model(), {.reuse = {.mode = ReuseMode::frames, .noise = 3}});
  Picture mask(floats(shape, std::vector<float>(channels * plane)));
  for (int frame = 0; frame < 3; ++frame) {
    mask.at(0, 1, 50, 50) = frame < 2 ? 0 : 1;
    ASSERT_TRUE(session.run(std::vector{camera.shoot(room), mask.tensor()}));
    EXPECT_EQ(session.unchanged(), frame == 1);
  }
}

TEST(NoiseGate, GainsBesideAnInputThatAlwaysChanges) {
  Builder b;
  const Name features = b.conv(b.conv(b.random_input(shape), {32, channels, 3, 3}), {32, 32, 3, 3});
  b.output(b.op("Mul", {b.op("GlobalAveragePool", {features}), b.random_input({1})}));
  Camera camera;
  Session session = open(b.model(), gated);
  for (Index frame = 0; frame < 12; ++frame) {
    ASSERT_TRUE(session.run(std::vector{camera.shoot(with_square(30, 20 + frame, 40)),
                                        floats({1}, {static_cast<float>(frame)})}));
  }
  EXPECT_EQ(session.frame_statistics().runs_aside, 0U);
  EXPECT_LT(totals(session).share_computed(), 0.4);
}

/// Of 3x3 layers, in float or in 8 bits.
Model network(Index layers, Index outputs, bool quantized = false) {
  Builder b;
  const auto rounded = [&](const Name& x, float scale) {
    const Name zero = b.constant(Tensor::own({}, std::vector<std::int8_t>{0}));
    const Name step = b.constant(floats({}, {scale}));
    return quantized ? b.op("DequantizeLinear", {b.op("QuantizeLinear", {x, step, zero}), step, zero}) : x;
  };
  Name x = b.random_input(shape);
  for (Index layer = 0, inputs = channels; layer < layers; ++layer, inputs = outputs) {
    const Name weights = rounded(b.constant(b.random({outputs, inputs, 3, 3}, -0.15F, 0.15F)), 0.0012F);
    x = b.op("Relu", {b.op("Conv", {rounded(x, 2), weights}, {{"pads", Shape{1, 1, 1, 1}}})});
  }
  b.output(x);
  return b.model();
}

void expect_error_like_the_noises_own(const Model& model, Options options, const std::string& algorithm) {
  Session exact = open(model, options);
  options.reuse.mode = ReuseMode::frames;
  Session cached = open(model, options);
  Camera camera;
  Camera noiseless{0};
  double own = 0;
  double with_reuse = 0;
  for (Index frame = 0; frame < 8; ++frame) {
    const Scene scene = with_square(20 + frame, 30 + 2 * frame, -30);
    const Tensor input = camera.shoot(scene);
    const Picture clean(step(exact, noiseless.shoot(scene)));
    const Picture noisy(step(exact, input));
    const std::size_t before = allocation_count();
    const Tensor& output = checked(cached.run(input))[0];
    EXPECT_EQ(allocation_count(), before);
    for (std::size_t i = 0; i < clean.values.size(); ++i) {
      own += std::pow(noisy.values[i] - clean.values[i], 2);
      with_reuse += std::pow(output.values<float>()[i] - clean.values[i], 2);
    }
  }
  EXPECT_LT(std::sqrt(with_reuse / own), 1.3);
  EXPECT_LT(totals(cached).share_computed(), 0.7);  // the first three compute everything
  const Plan plan = cached.plan();
  EXPECT_TRUE(std::ranges::any_of(plan.layers(), [&](const LayerInfo& layer) {
    return layer.algorithm.find(algorithm) != std::string::npos;
  }));
}

TEST(NoiseGate, DoesNotDependOnTheThreads) {
  const Model model = network(3, 16);
  Session one = open(model, gated);
  // A limit that only just fits must not make the threads keep less.
  Session three = open(
      model,
      {.threads = 3, .reuse = {.mode = ReuseMode::frames, .memory_limit = one.frame_statistics().bytes}});
  EXPECT_EQ(three.frame_statistics().bytes, one.frame_statistics().bytes);
  Camera camera;
  for (Index frame = 0; frame < 6; ++frame) {
    const Tensor input = camera.shoot(with_square(20 + frame, 30, 40));
    EXPECT_TRUE(agree(step(three, input), step(one, input), 0));
  }
}

TEST(FrameCache, LeavesIntegerLayersExactUnderAVersion1File) {
  const Model model = network(3, 16, true);
  const TemporaryFile file("tilefold reuse 1\nmode: frames\ntolerance: 0.05\nend\n");
  Session session = open(model, {.reuse = checked(load_reuse_options(file.path()))});
  Camera camera{1};
  for (int frame = 0; frame < 3; ++frame) {
    const Tensor input = camera.shoot(room);
    EXPECT_TRUE(agree(step(session, input), run_once(model, {input})[0], 0));
  }
}

TEST(NoiseGate, KeepsTheErrorNearTheNoisesOwnInFloat32AndInt8) {
  expect_error_like_the_noises_own(network(4, 16), {.threads = 1, .conv = ConvAlgorithm::winograd_f4},
                                   "winograd");
  expect_error_like_the_noises_own(network(4, 16, true), {.threads = 1}, "int8");
}

TEST(NoiseGate, KeepsTheErrorNearTheNoisesOwnInFloat16) {
  expect_error_like_the_noises_own(network(2, 8), Float16Options({.threads = 1}), "float16");
}

}  // namespace
}  // namespace tilefold::test
