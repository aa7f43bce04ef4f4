#include <cmath>

#include "fixture.hpp"
#include "tiny_models.hpp"

namespace tilefold::test {
namespace {

class Reuse : public Cli {
 protected:
  /// A still scene that slowly brightens.
  std::string frames(int count) {
    Floats values;
    for (int frame = 0; frame < count; ++frame) {
      for (int pixel = 0; pixel < 28 * 28; ++pixel) {
        values.push_back(static_cast<float>(pixel * 37 % 101) / 128 *
                         (1 + 0.001F * static_cast<float>(frame)));
      }
    }
    return write("frames.npy", npy("(" + std::to_string(count) + ", 1, 1, 28, 28)", values));
  }
  Floats run_with(const Words& options) {
    Words arguments{fashion_model, "--input", frames(4), "--sequence"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    return first_floats(arguments);
  }
  static bool is_frozen(const Floats& scores) {
    return std::equal(scores.begin(), scores.begin() + 10, scores.end() - 10);
  }
};

TEST_F(Reuse, TheToleranceDecidesWhatIsRecomputed) {
  EXPECT_FALSE(is_frozen(run_with({"--reuse", "off"})));
  EXPECT_TRUE(is_frozen(run_with({"--reuse", "frames"})));
  EXPECT_FALSE(is_frozen(run_with({"--reuse", "frames", "--reuse-tolerance", "0"})));
  EXPECT_FALSE(is_frozen(run_with({"--reuse", "frames", "--reuse-memory", "0"})));
  const Words run{"run", fashion_model, "--input", frames(4), "--sequence", "--reuse", "frames"};
  EXPECT_TRUE(contains(output_of(run), {"runs aside", "25.0%"}));
  Words json = run;
  json.emplace_back("--json");
  EXPECT_TRUE(contains(output_of(json), {"\"share_computed\":0.25"}));
}

TEST_F(Reuse, CalibrateSavesSettingsThatRunLoads) {
  const Outcome outcome = tilefold(
      {"calibrate", fashion_model, "--input", frames(4), "--max-error", "0.05", "--output", "net.reuse"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, {"tolerance", "speed", "by layer"}));
  EXPECT_TRUE(contains(outcome.out, {"Adjusting layers"}));
  EXPECT_TRUE(contains(read("net.reuse"), {"tilefold reuse 1\nmode: frames\n", "convolution 3: "}));
  EXPECT_TRUE(is_frozen(run_with({"--reuse-settings", "net.reuse"})));
  EXPECT_FALSE(is_frozen(run_with({"--reuse-tolerance", "0", "--reuse-settings", "net.reuse"})));

  output_of(
      {"calibrate", fashion_model, "--input", frames(4), "--max-error", "1e-9", "--output", "net.reuse"});
  EXPECT_TRUE(contains(read("net.reuse"), {"mode: off"}));
}

TEST_F(Reuse, MistakesAreExplained) {
  EXPECT_TRUE(failed(tilefold({"inspect", fashion_model, "--reuse", "all"}), {"--reuse", "frames"}, 2));
  EXPECT_TRUE(
      failed(tilefold({"inspect", fashion_model, "--reuse-tolerance", "-1"}), {"--reuse-tolerance"}, 2));
  EXPECT_TRUE(failed(tilefold({"inspect", fashion_model, "--reuse-settings", "absent"}), {"absent"}));
  EXPECT_TRUE(
      failed(tilefold({"calibrate", fashion_model, "--input", frames(1), "--output", "x"}), {"2 frames"}));
  EXPECT_TRUE(failed(
      tilefold({"calibrate", write("id.onnx", identity_model()), "--input", frames(2), "--output", "x"}),
      {"no convolution"}));
}

}  // namespace
}  // namespace tilefold::test
