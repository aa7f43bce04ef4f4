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
  const std::string gated = write("gated.reuse", "tilefold reuse 2\nmode: frames\nnoise: 0.05\nend\n");
  EXPECT_TRUE(is_frozen(run_with({"--reuse-settings", gated})));
  EXPECT_FALSE(is_frozen(run_with({"--reuse-settings", gated, "--reuse-tolerance", "0"})));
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
  EXPECT_TRUE(
      contains(read("net.reuse"), {"tilefold reuse 2\nmode: frames\nnoise: auto\n", "convolution 3: "}));
  EXPECT_TRUE(is_frozen(run_with({"--reuse-settings", "net.reuse"})));
  EXPECT_FALSE(is_frozen(run_with({"--reuse-tolerance", "0", "--reuse-settings", "net.reuse"})));

  const std::string strict = output_of(
      {"calibrate", fashion_model, "--input", frames(4), "--max-error", "1e-9", "--output", "net.reuse"});
  EXPECT_TRUE(contains(strict, {"does not pay", "turns reuse off"}));
  EXPECT_TRUE(contains(read("net.reuse"), {"mode: off"}));
}

TEST_F(Reuse, AnOptionWithNoEffectGetsAWarning) {
  const auto warnings = [&](const Words& command, const Words& options) {
    const Outcome outcome = tilefold(command + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  };
  const auto unused = [](const std::string& option, const std::string& reason) {
    return "tilefold: warning: " + option + " has no effect: " + reason + "\n";
  };
  const Words run{"run", fashion_model, "--input", frames(2), "--sequence"};
  const std::string settings = write("v1.reuse", "tilefold reuse 1\nmode: frames\nend\n");
  const std::string either = "it needs --reuse frames or --reuse cluster";
  EXPECT_EQ(warnings(run, {"--reuse-tolerance", "0.1"}), unused("--reuse-tolerance", either));
  EXPECT_EQ(warnings(run, {"--reuse", "off", "--reuse-memory", "1M"}), unused("--reuse-memory", either));
  EXPECT_EQ(warnings(run, {"--reuse", "off", "--reuse-settings", settings}),
            unused("--reuse-settings", "--reuse off overrides it"));
  for (const Words& option :
       {Words{"--reuse-bits", "8"}, {"--reuse-granularity", "8"}, {"--reuse-scope", "runs"}}) {
    EXPECT_EQ(warnings(run, option + Words{"--reuse", "frames"}),
              unused(option[0], "it needs --reuse cluster"));
    EXPECT_EQ(warnings(run, option + Words{"--reuse", "cluster"}), "");
  }
  for (const char* mode : {"off", "cluster"}) {
    EXPECT_EQ(warnings(run, {"--reuse", mode, "--reuse-noise", "auto"}),
              unused("--reuse-noise", "it needs --reuse frames"));
  }
  EXPECT_EQ(
      warnings(run, {"--reuse-settings", settings, "--reuse-noise", "auto", "--reuse-tolerance", "0.1"}), "");
  EXPECT_EQ(warnings({"run", fashion_model, "--input", fashion_sample}, {"--reuse", "frames"}),
            unused("--reuse", "the frame cache needs --sequence"));
  EXPECT_TRUE(
      contains(warnings({"bench", fashion_model, "--runs", "1"}, {"--reuse", "frames"}), {"empties"}));
  const Words calibrate{"calibrate", fashion_model, "--input", frames(2), "--output", "x"};
  EXPECT_EQ(warnings(calibrate, {"--reuse-tolerance", "0.1", "--reuse-noise", "off"}),
            unused("--reuse-tolerance", "calibrate chooses the tolerances"));

  EXPECT_TRUE(
      contains(warnings(run, {"--reuse", "frames", "--reuse-noise", "3"}), {"a noise of 3", "0.012"}));
  EXPECT_EQ(warnings(run, {"--reuse", "frames", "--reuse-noise", "3/255"}), "");
}

TEST_F(Reuse, MistakesAreExplained) {
  EXPECT_TRUE(failed(tilefold({"inspect", fashion_model, "--reuse", "all"}), {"--reuse", "frames"}, 2));
  EXPECT_TRUE(
      failed(tilefold({"inspect", fashion_model, "--reuse-tolerance", "-1"}), {"--reuse-tolerance"}, 2));
  for (const char* noise : {"loud", "-1", "nan", "1e99", ""})
    EXPECT_TRUE(
        failed(tilefold({"inspect", fashion_model, "--reuse-noise", noise}), {"--reuse-noise", "auto"}, 2));
  EXPECT_TRUE(failed(tilefold({"inspect", fashion_model, "--reuse-settings", "absent"}), {"absent"}));
  EXPECT_TRUE(
      failed(tilefold({"calibrate", fashion_model, "--input", frames(1), "--output", "x"}), {"2 frames"}));
  EXPECT_TRUE(
      failed(tilefold({"calibrate", fashion_model, "--input", frames(1), "--output", "no/x"}), {"'no/x'"}));
  EXPECT_TRUE(failed(
      tilefold({"calibrate", write("id.onnx", identity_model()), "--input", frames(2), "--output", "x"}),
      {"no convolution"}));
}

}  // namespace
}  // namespace tilefold::test
