// What run, bench, inspect and cpu report, and the options that they share.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "fixture.hpp"
#include "tiny_models.hpp"

namespace tilefold::test {
namespace {

using Json = nlohmann::json;

class Reports : public Cli {
 protected:
  /// Parsing fails unless the output is one valid value and nothing else.
  Json json_of(Words arguments) {
    arguments.emplace_back("--json");
    return Json::parse(output_of(arguments));
  }

  Json classify(Words options) {
    options.insert(options.begin(), {"run", fashion_model, "--input", fashion_sample, "--top", "2"});
    return json_of(options);
  }

  std::string inspect(Words options) {
    options.insert(options.begin(), {"inspect", fashion_model});
    return output_of(options);
  }

  static int best_class(const Json& report) { return report.at("top").at(0).at(0).at("index"); }
  static constexpr int ankle_boot = 9;
};

TEST_F(Reports, RunGivesTimesOutputsAndClasses) {
  const Json report = classify({"--labels", fashion_labels, "--threads", "1"});
  EXPECT_EQ(report.at("threads"), 1);
  EXPECT_EQ(report.at("isa"), json_of({"cpu"}).at("isa"));
  EXPECT_GT(report.at("load_ms"), 0);
  EXPECT_GT(report.at("total_ms"), 0);
  EXPECT_EQ(report.at("outputs").dump(), R"([{"name":"probabilities","shape":[1,10],"type":"float32"}])");
  EXPECT_EQ(report.at("top").at(0).size(), 2U);
  EXPECT_EQ(report.at("top").at(0).at(0).at("label"), "Ankle boot");
}

TEST_F(Reports, AnyNameMakesValidJson) {
  write("odd.onnx", tiny_model({{"x", DataType::float32, Shape{1}}}, {{"Relu", {"\"\\\n\xff"}}}));
  const Json report = json_of({"run", "odd.onnx", "--input", write("x.npy", npy("(1,)", {1})), "--labels",
                               write("labels", "\"é\x1b\\")});
  EXPECT_EQ(report.at("outputs").at(0).at("name"), "\"\\\n\uFFFD");
  EXPECT_EQ(report.at("top").at(0).at(0).at("label"), "\"é\x1b\\");
  EXPECT_TRUE(json_of({"bench", "odd.onnx", "--runs", "1", "--profile"}).contains("layers"));
}

TEST_F(Reports, EveryIsaAndProviderThatCpuListsRuns) {
  const Json cpu = json_of({"cpu"});
  EXPECT_EQ(cpu.at("isa"), cpu.at("available").at(0));
  EXPECT_GE(cpu.at("cores"), 1);
  EXPECT_GT(cpu.at("caches").at("l1_bytes"), 0);
  EXPECT_TRUE(contains(output_of({"cpu"}), {cpu.at("isa"), "scalar", "Cores", "L2"}));
  for (const Json& isa : cpu.at("available")) {
    const Json report = classify({"--isa", isa});
    EXPECT_EQ(report.at("isa"), isa);
    EXPECT_EQ(best_class(report), ankle_boot);
  }
  EXPECT_TRUE(failed(tilefold({"bench", fashion_model, "--isa", "abacus"}), {"abacus"}));
  if (cpu.at("blis")) {
    EXPECT_EQ(best_class(classify({"--gemm", "blis"})), ankle_boot);
  } else {
    EXPECT_TRUE(failed(tilefold({"bench", fashion_model, "--gemm", "blis"}), {"BLIS"}));
  }
}

TEST_F(Reports, AForcedAlgorithmIsUsedAndGivesTheSameClass) {
  const std::vector<std::pair<std::string, std::string>> algorithms{
      {"direct", "direct"},      {"im2col", "im2col"},      {"winograd", "winograd"},
      {"winograd-f2", "F(2,3)"}, {"winograd-f4", "F(4,3)"}, {"winograd-f6", "F(6,3)"},
  };
  for (const auto& [name, shown] : algorithms) {
    EXPECT_TRUE(contains(inspect({"--conv", name}), {shown}));
    EXPECT_EQ(best_class(classify({"--conv", name})), ankle_boot) << name;
  }
  EXPECT_EQ(inspect({"--conv", "auto", "--gemm", "native"}), inspect({}));
}

TEST_F(Reports, OperatorsListsWhatAllTheModelsNeed) {
  EXPECT_EQ(output_of({"operators", fashion_model, write("same.onnx", identity_model())}),
            "Conv,Flatten,Gemm,Identity,MaxPool,Relu,Softmax\n");
}

TEST_F(Reports, NoOptimizeKeepsNodesApart) {
  EXPECT_TRUE(contains(inspect({}), {"Conv+Relu"}));
  EXPECT_FALSE(contains(inspect({"--no-optimize"}), {"Conv+Relu"}));
  EXPECT_EQ(best_class(classify({"--no-optimize"})), ankle_boot);
}

TEST_F(Reports, AMemoryBudgetRulesOutWinograd) {
  for (const char* size : {"0", "64", "1k"}) {
    EXPECT_FALSE(contains(inspect({"--conv", "winograd", "--memory-budget", size}), {"winograd"})) << size;
  }
  for (const char* size : {"64M", "64MiB", "0.5gb", "67108864", "99999999T"}) {
    EXPECT_TRUE(contains(inspect({"--conv", "winograd", "--memory-budget", size}), {"winograd"})) << size;
  }
}

TEST_F(Reports, SavedChoicesAreLoadedAgain) {
  const std::string forced = inspect({"--conv", "im2col", "--save-tuning", "forced"});
  EXPECT_EQ(inspect({"--tuning", "forced"}), forced);
  const std::string tuned = inspect({"--tune", "--save-tuning", "tuned"});
  EXPECT_EQ(inspect({"--tuning", "tuned"}), tuned);
  EXPECT_TRUE(failed(tilefold({"inspect", fashion_model, "--tuning", "gone"}), {"gone"}));
  EXPECT_TRUE(
      failed(tilefold({"inspect", fashion_model, "--save-tuning", "gone/choices"}), {"gone/choices"}));
}

TEST_F(Reports, BenchAsksForAShapeThatTheModelLeavesOpen) {
  const std::string model = write("open.onnx", identity_model());
  EXPECT_TRUE(failed(tilefold({"bench", model}), {"no fixed shape", "--shape"}));
  EXPECT_EQ(json_of({"bench", model, "--shape", "2x3", "--runs", "2"}).at("runs"), 2);
}

TEST_F(Reports, BenchGivesTheMedian) {
  const Json report =
      json_of({"bench", fashion_model, "--input", fashion_sample, "--runs", "5", "--threads", "1"});
  EXPECT_EQ(report.at("runs"), 5);
  EXPECT_EQ(report.at("threads"), 1);
  EXPECT_TRUE(report.at("isa").is_string());
  EXPECT_GT(report.at("load_ms"), 0);
  EXPECT_GT(report.at("min_ms"), 0);
  EXPECT_GE(report.at("median_ms"), report.at("min_ms"));
  EXPECT_LE(report.at("median_ms"), report.at("max_ms"));
  EXPECT_FALSE(report.contains("layers"));
  EXPECT_GE(json_of({"bench", fashion_model, "--threads", "1"}).at("runs"), 3);
}

TEST_F(Reports, AProfileCoversEveryLayer) {
  const Words arguments{"bench", fashion_model, "--shape", "picture=2x1x28x28", "--runs", "3", "--profile"};
  const Json layers = json_of(arguments).at("layers");
  double shares = 0, convolution_flops = 0;
  for (const Json& layer : layers) {
    shares += layer.at("share").get<double>();
    if (!layer.at("op").get<std::string>().starts_with("Conv")) continue;
    EXPECT_NE(layer.at("algorithm"), "");
    convolution_flops += layer.at("gflops").get<double>() * layer.at("median_ms").get<double>() * 1e6;
  }
  EXPECT_NEAR(shares, 1, 1e-9);
  const int products_per_tap = 26 * 26 * 32 + 24 * 24 * 32 * 32 + 10 * 10 * 32 * 64 + 8 * 8 * 64 * 64;
  EXPECT_NEAR(convolution_flops, 2 * 2 * 9 * products_per_tap, 1);
  EXPECT_TRUE(contains(output_of(arguments), {"share", "GFLOP/s", "Conv", "2x10", "over 3 runs"}));
}

TEST_F(Reports, AShapeMustFitTheModel) {
  EXPECT_TRUE(
      failed(tilefold({"bench", fashion_model, "--shape", "photo=1x1x28x28"}), {"'photo'", "'picture'"}));
  EXPECT_TRUE(failed(tilefold({"bench", fashion_model, "--shape", "1x28"}), {"picture", "1x28"}));
}

TEST_F(Reports, InspectShowsValuesLayersAndMemory) {
  EXPECT_TRUE(contains(inspect({"--shape", "3x1x28x28"}),
                       {"Inputs\n  picture  float32 ?x1x28x28  (batch, 1, 28, 28)\n",
                        "Outputs\n  probabilities  float32 ?x10  (batch, 10)\n", "Layers for 3x1x28x28",
                        "Softmax", "packed weights", "arena", "workspace"}));
}

TEST_F(Reports, InspectShowsWhatItCanOfAModelThatCannotBePlanned) {
  write("odd.onnx", tiny_model({{"x", DataType::int8, Shape{2}}}, {{"Fold", {"y"}}, {"Spindle", {"z"}}}));
  const Outcome outcome = tilefold({"inspect", "odd.onnx"});
  EXPECT_TRUE(failed(outcome, {"Fold", "Spindle"}));
  EXPECT_TRUE(contains(outcome.out, {"x  int8 2", "z  float32", "Unsupported", "Fold", "Spindle"}));
}

TEST_F(Reports, HelpAndVersionSucceed) {
  EXPECT_TRUE(contains(output_of({"--help"}), {"run", "bench", "check", "inspect", "cpu"}));
  EXPECT_TRUE(contains(output_of({"run", "--help"}), {"--input", "--imagenet", "winograd-f6"}));
  EXPECT_EQ(output_of({"--version"}), "tilefold " TILEFOLD_VERSION "\n");
}

TEST_F(Reports, AMalformedCommandLineGivesStatusTwo) {
  EXPECT_TRUE(failed(tilefold({}), {"command"}, 2));
  EXPECT_TRUE(failed(tilefold({"walk"}), {"'walk'"}, 2));
  EXPECT_TRUE(failed(tilefold({"run"}), {"MODEL"}, 2));
  EXPECT_TRUE(failed(tilefold({"check"}), {"FOLDER"}, 2));
  const std::vector<Words> mistakes{
      {"run", "--bogus"},
      {"run", "surplus"},
      {"run", "--input"},
      {"run", "--top", "0"},
      {"run", "--threads", "-1"},
      {"run", "--threads", "two"},
      {"run", "--threads", "1", "--threads", "2"},
      {"run", "--conv", "fft"},
      {"run", "--gemm", "1"},
      {"run", "--memory-budget", "64X"},
      {"run", "--memory-budget", "-1"},
      {"run", "--scale", "1/0"},
      {"run", "--mean", "1,2"},
      {"run", "--deviation", "0"},
      {"run", "--crop", "2"},
      {"run", "--channel-order", "grb"},
      {"bench", "--runs", "0"},
      {"bench", "--shape", "x=1x"},
      {"bench", "--shape", "x=1x-3"},
      {"check", "--tolerance", "-1"},
      {"check", "--tolerance", "nan"},
  };
  for (Words arguments : mistakes) {
    const std::string culprit = arguments[1];
    arguments.insert(arguments.begin() + 1, fashion_model);
    EXPECT_TRUE(failed(tilefold(arguments), {culprit}, 2)) << arguments.back();
  }
}

TEST_F(Reports, InspectAndProfilesSeeInsideAnIf) {
  const std::string model = write("if.onnx", branching_model());
  EXPECT_TRUE(contains(output_of({"inspect", model, "--shape", "batch=4"}),
                       {"Layers for 4x1x2x2", "maker\\x1b[2J", "key\\x0a", "value\\xff",
                        "  then_branch: Conv", "  else_branch: Concat", "incomplete"}));
  EXPECT_FALSE(contains(inspect({}), {"incomplete"}));
  const Json layers =
      json_of({"bench", model, "--shape", "batch=4", "--runs", "1", "--profile"}).at("layers");
  const auto taken = std::find_if(layers.begin(), layers.end(),
                                  [](const Json& layer) { return layer.at("body") == "then_branch"; });
  ASSERT_NE(taken, layers.end());
  EXPECT_EQ(taken->at("depth"), 1);
  EXPECT_EQ(taken->at("shape").dump(), "[4,1,2,2]");
  EXPECT_GT(taken->at("median_ms"), 0);
  EXPECT_TRUE(failed(tilefold({"inspect", model, "--shape", "batch=4x2"}), {"'batch'", "one size"}));
  EXPECT_TRUE(
      failed(tilefold({"inspect", model, "--shape", "batch=4", "--shape", "batch=2"}), {"more than one"}));
}

TEST_F(Cli, NamesTheFormOfTheWeights) {
  const Words bench = {"bench", fashion_model, "--runs", "1"};
  EXPECT_TRUE(contains(output_of(bench + Words{"--json"}), {R"("weights":"stored")"}));
  for (const std::string form : {"float16", "int8", "fp6", "int4"}) {
    EXPECT_TRUE(contains(output_of(bench + Words{"--json", "--weights", form}), {R"("weights":")" + form}));
    EXPECT_TRUE(contains(output_of({"inspect", fashion_model, "--weights", form, "--activations", "int8"}),
                         {form + " weights"}));
  }
  EXPECT_TRUE(failed(tilefold(bench + Words{"--weights", "int3"}), {"--weights", "fp6"}, 2));
}

}  // namespace
}  // namespace tilefold::test
