#include <cmath>

#include "fixture.hpp"
#include "tiny_models.hpp"

namespace tilefold::test {
namespace {

std::string floats(const Floats& values, const std::string& name = "") {
  return tensor_proto(DataType::float32, {std::ssize(values)}, bytes_of(values), name);
}

class Check : public Cli {
 protected:
  /// The model is the identity, so its input is the answer that gets judged.
  std::string add_set(const std::string& folder, int number, const std::string& actual,
                      const std::string& expected, DataType type = DataType::float32) {
    const std::string set = folder + "/test_data_set_" + std::to_string(number);
    write(folder + "/model.onnx", identity_model(type));
    write(set + "/input_0.pb", actual);
    write(set + "/output_0.pb", expected);
    return folder;
  }

  Outcome judge(const std::string& actual, const std::string& expected, DataType type = DataType::float32) {
    return tilefold({"check", add_set("net", 0, actual, expected, type)});
  }
};

TEST_F(Check, ReportsTheRelativeErrorOfEverySet) {
  add_set("net", 0, floats({3, 4}), floats({3, 4}));
  add_set("net", 2, floats({3, 4.002, 0}), floats({3, 4, 0}));
  add_set("net", 10, floats({}), floats({}));
  EXPECT_EQ(output_of({"check", "net"}),
            "net\n"
            "  ok    test_data_set_0, 'y': relative error 0.00e+00, within 0.001\n"
            "  ok    test_data_set_2, 'y': relative error 4.00e-04, within 0.001\n"
            "  ok    test_data_set_10, 'y': relative error 0.00e+00, within 0.001\n"
            "1 passed, 0 failed\n");
  EXPECT_TRUE(failed(tilefold({"check", "net", "--tolerance", "1e-4"}), {"'net'", "set_2", "over 0.0001"}));
}

TEST_F(Check, AnErrorOverTheToleranceFails) {
  EXPECT_TRUE(failed(judge(floats({3, 4.01}), floats({3, 4})), {"2.00e-03, over 0.001"}));
  EXPECT_TRUE(contains(output_of({"check", "net", "--tolerance", "0.01"}), {"within 0.01"}));
}

TEST_F(Check, AQuietOutputIsJudgedAgainstAFloor) {
  EXPECT_TRUE(contains(judge(floats({5e-6, -5e-6}), floats({0, 0})).out, {"5.00e-04, within"}));
  EXPECT_TRUE(failed(judge(floats({2e-5, -2e-5}), floats({0, 0})), {"2.00e-03, over"}));
}

TEST_F(Check, HalfPrecisionHasAWiderTolerance) {
  const auto half = [](std::uint16_t bits) {
    return tensor_proto(DataType::float16, {1}, bytes_of(std::vector{bits}));
  };
  EXPECT_TRUE(contains(judge(half(0x3c04), half(0x3c00), DataType::float16).out, {"3.91e-03, within 0.005"}));
  EXPECT_TRUE(failed(judge(half(0x3c06), half(0x3c00), DataType::float16), {"over 0.005"}));
}

TEST_F(Check, IntegersMustBeExact) {
  const auto integer = [](std::int64_t value) {
    return tensor_proto(DataType::int64, {1}, bytes_of(std::vector{value}));
  };
  constexpr std::int64_t large = std::int64_t{1} << 60;
  EXPECT_TRUE(contains(judge(integer(large), integer(large), DataType::int64).out, {"exact", "1 passed"}));
  EXPECT_TRUE(failed(judge(integer(large + 1), integer(large), DataType::int64), {"wrong in 1 of 1"}));
}

TEST_F(Check, ShapesTypesAndNansMustMatch) {
  EXPECT_EQ(judge(floats({NAN, INFINITY, 1}), floats({NAN, INFINITY, 1})).status, 0);
  EXPECT_TRUE(failed(judge(floats({1, NAN}), floats({1, 2})), {"element 1 is nan instead of 2"}));
  EXPECT_TRUE(failed(judge(floats({1}), floats({NAN})), {"1 instead of nan"}));
  EXPECT_TRUE(failed(judge(floats({-INFINITY}), floats({INFINITY})), {"-inf instead of inf"}));
  EXPECT_TRUE(failed(judge(floats({1}), tensor_proto(DataType::float32, {1, 1}, bytes_of<float>({1}))),
                     {"float32 1 instead of float32 1x1"}));
  EXPECT_TRUE(failed(judge(floats({1}), tensor_proto(DataType::float64, {1}, bytes_of<double>({1}))),
                     {"instead of float64"}));
}

TEST_F(Check, FurtherInputsOverrideStoredValues) {
  add_set("net", 0, floats({1}), floats({111}));
  add_set("net", 1, floats({1}), floats({103}));
  write("net/test_data_set_1/input_1.pb", floats({2}));
  add_set("net", 2, floats({3}, "b"), floats({14}));
  write("net/test_data_set_2/input_1.pb", floats({1}, "x"));
  const std::string model = write("net/model.onnx", tiny_model({{"x"}, {"a"}, {"b"}}, {{"Sum", {"y"}}},
                                                               {floats({10}, "a"), floats({100}, "b")}));
  EXPECT_TRUE(contains(output_of({"check", "net"}), {"set_2", "1 passed"}));

  const std::string one = write("one.npy", npy("(1,)", {1}));
  EXPECT_EQ(first_floats({model, "--input", one}), Floats{111});
  EXPECT_EQ(first_floats({model, "--input", one, "--input", "b=" + one}), Floats{12});
  EXPECT_TRUE(contains(output_of({"inspect", model}), {"2 inputs with a stored value, such as 'a'"}));
}

TEST_F(Check, DynamicQuantizationWidensTheToleranceAndSaysWhy) {
  const auto judge_with = [&](int roundings, float expected) {
    add_set("net", 0, floats({255}), floats({expected}));
    std::vector<TinyNode> nodes{{"Identity", {"y"}}};
    for (int i = 1; i <= roundings; ++i) {
      nodes.push_back({"DynamicQuantizeLinear", {std::to_string(i), DataType::uint8}});
      write("net/test_data_set_0/output_" + std::to_string(i) + ".pb",
            tensor_proto(DataType::uint8, {1}, "\xff"));
    }
    write("net/model.onnx", tiny_model({{"x"}}, nodes));
    return tilefold({"check", "net"});
  };
  EXPECT_TRUE(failed(judge_with(1, 251), {"over 0.01"}));
  EXPECT_TRUE(
      contains(judge_with(4, 251).out, {"within 0.04", "4 layers with dynamic quantization", "1 passed"}));
  EXPECT_TRUE(contains(judge_with(4, 240).out, {"over 0.04", "Rounding spreads", "1 failed"}));
  EXPECT_FALSE(contains(judge_with(4, 255).out, {"Rounding spreads"}));
}

TEST_F(Check, LayersNamesWhereTheOptimisedRunParts) {
  const auto image = [](const Shape& shape, const std::string& name) {
    Floats values(static_cast<std::size_t>(shape[0] * shape[1] * shape[2] * shape[3]));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i % 97));
    return tensor_proto(DataType::float32, shape, bytes_of(values), name);
  };
  add_set("net", 0, image({1, 8, 3, 3}, "x"), floats({0}));
  write("net/test_data_set_0/output_1.pb", floats({0}));
  write("net/model.onnx",
        tiny_model({{"x"}, {"w"}}, {{"Max", {"exact"}}, {"Conv", {"inexact"}}}, {image({8, 8, 3, 3}, "w")}));
  Words command{"check", "net", "--layers", "--conv", "winograd-f6"};
  EXPECT_TRUE(
      contains(tilefold(command).out, {"runs agree on 2 values", "furthest is from 'inexact' (Conv"}));
  command.insert(command.end(), {"--tolerance", "1e-9"});
  EXPECT_TRUE(
      contains(tilefold(command).out, {"runs part at layer 'inexact' (Conv, winograd", "over 1e-09"}));
}

TEST_F(Check, TheSeedChoosesTheDraws) {
  const Words run{write("noise.onnx", tiny_model({{"x"}}, {{"RandomNormalLike", {"y"}}})), "--input",
                  write("x.npy", npy("(2,)", {0, 0})), "--seed"};
  const auto drawn_with = [&](const char* seed) {
    Words words = run;
    words.emplace_back(seed);
    return first_floats(words);
  };
  EXPECT_EQ(drawn_with("1"), drawn_with("1"));
  EXPECT_NE(drawn_with("1"), drawn_with("2"));
}

TEST_F(Check, GoesOnAfterAFailure) {
  add_set("damaged", 0, floats({1}).substr(0, 8), floats({1}));
  add_set("damaged", 1, floats({1}), floats({1}));
  write(add_set("extra", 0, floats({1}), floats({1})) + "/test_data_set_0/output_1.pb", floats({1}));
  write("no data/model.onnx", identity_model());
  write(add_set("odd", 0, floats({1}), floats({1})) + "/model.onnx", tiny_model({{"x"}}, {{"Fold", {"y"}}}));
  add_set("good", 0, floats({1}), floats({1}));

  const Outcome outcome =
      tilefold({"check", "gone", "damaged", "extra", "no data", "odd", "good", "--threads", "1"});
  EXPECT_TRUE(failed(outcome, {"5 folders failed", "'gone'"}));
  EXPECT_TRUE(
      contains(outcome.out, {"damaged/test_data_set_0/input_0.pb", "ok    test_data_set_1", "has 2 outputs",
                             "no test_data_set_N", "Fold", "good\n  ok", "1 passed, 5 failed\n"}));
}

TEST_F(Check, KeepsAMemoryLimit) {
  const std::string values = floats(Floats(4096, 1));
  add_set("net", 0, values, values);
  EXPECT_TRUE(failed(tilefold({"check", "net", "--memory-limit", "8K"}), {"out of memory"}));
  output_of({"check", "net", "--memory-limit", "1M"});
}

}  // namespace
}  // namespace tilefold::test
