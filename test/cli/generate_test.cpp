// `tilefold generate`, on tiny decoders.
#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"
#include "support/tiny_decoder.hpp"

namespace tilefold::test {
namespace {

class Generate : public Cli {
 protected:
  void SetUp() override {
    Cli::SetUp();
    write_model({});
    write_prompt(prompt);
  }

  void write_model(const TinyDecoder& decoder, const std::string& folder = "lm") {
    for (const auto& [name, contents] : decoder.files()) write(folder + "/" + name, contents);
  }

  void write_prompt(const Tokens& tokens) {
    write("ids.npy", npy("<i4", "(" + std::to_string(tokens.size()) + ",)", bytes_of(tokens)));
  }

  static Words command(int count, const Words& more = {}, const std::string& folder = "lm") {
    return Words{"generate", folder, "--prompt-ids", "ids.npy", "--tokens", std::to_string(count)} + more;
  }

  nlohmann::json report(int count, const Words& more = {}) {
    return nlohmann::json::parse(output_of(command(count, more + Words{"--json"})));
  }

  Tokens tokens(int count, const Words& more = {}) { return report(count, more)["tokens"].get<Tokens>(); }

  const Tokens prompt = {5, 99, 0, 17, 17};
  const Tokens expected = TinyDecoder().greedy(prompt, 8);
};

TEST_F(Generate, ReportsGreedyTokensAndTimes) {
  const nlohmann::json json = report(8, {"--threads", "2"});
  EXPECT_EQ(json["tokens"], expected);
  EXPECT_GT(json["prompt_ms"], 0);
  EXPECT_GT(json["decode_ms"], 0);
  EXPECT_EQ(json["prompt_tokens"], 5);
  EXPECT_EQ(json["context"], 13);
  EXPECT_EQ(json["stop"], "tokens");
  EXPECT_EQ(json["threads"], 2);
  EXPECT_EQ(json["weights"], "stored");
  EXPECT_EQ(json["caches_in_place"], true);
  EXPECT_EQ(report(1)["decode_ms"], 0);
  EXPECT_EQ(report(1, {"--weights", "float16", "--cache", "float16", "--activations", "float32"})["weights"],
            "float16");
}

TEST_F(Generate, PrintsOnlyTheTokensOnStandardOutput) {
  const Outcome outcome = tilefold(command(2));
  EXPECT_EQ(outcome.out, std::to_string(expected[0]) + " " + std::to_string(expected[1]) + "\n");
  EXPECT_TRUE(contains(outcome.err, {"5 tokens of prompt", "tokens a second"}));
}

TEST_F(Generate, SaysWhenTheCacheIsCopied) {
  write_model({.form = TinyDecoder::Export::merged}, "merged");
  const Outcome outcome = tilefold(command(8, {"--json"}, "merged"));
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["tokens"], expected);
  EXPECT_TRUE(contains(outcome.err, {"cannot grow in place"}));
  EXPECT_EQ(tilefold(command(8, {"--json"})).err, "");
}

TEST_F(Generate, StopsAfterAnEndToken) {
  write_model({.end_tokens = "[298, " + std::to_string(expected[1]) + "]"});
  const nlohmann::json json = report(8);
  EXPECT_EQ(json["tokens"], (Tokens{expected[0], expected[1]}));
  EXPECT_EQ(json["stop"], "end");
  EXPECT_EQ(tokens(8, {"--ignore-end"}), expected);
}

TEST_F(Generate, StopsAtAFullContext) {
  for (const auto& [more, count] : std::vector<std::pair<Words, std::size_t>>{
           {{}, 43}, {{"--context", "7"}, 2}, {{"--context", "5"}, 0}}) {
    const Outcome outcome = tilefold(command(100, more + Words{"--json", "--ignore-end"}));
    ASSERT_EQ(outcome.status, 0);
    const auto json = nlohmann::json::parse(outcome.out);
    EXPECT_EQ(json["tokens"].size(), count);
    EXPECT_EQ(json["stop"], "context");
    EXPECT_TRUE(contains(outcome.err, {"context of " + std::to_string(5 + count) + " is full"}));
  }
  EXPECT_EQ(report(43, {"--ignore-end"})["stop"], "tokens");
  EXPECT_TRUE(contains(tilefold(command(1, {"--context", "49"})).err, {"model's length of 48"}));
}

TEST_F(Generate, SamplesOnlyWhenAsked) {
  EXPECT_EQ(tokens(8, {"--seed", "3"}), expected);
  EXPECT_EQ(tokens(8, {"--temperature", "0"}), expected);
  EXPECT_EQ(tokens(8, {"--temperature", "5", "--top-k", "1"}), expected);
  const Tokens plain = tokens(8, {"--top-k", "0"});
  EXPECT_NE(plain, expected);
  EXPECT_EQ(tokens(8, {"--temperature", "1"}), plain);
  EXPECT_EQ(tokens(8, {"--top-p", "1"}), plain);
  EXPECT_NE(tokens(8, {"--top-p", "1", "--seed", "1"}), plain);
  EXPECT_NE(tokens(8, {"--repetition-penalty", "0.01"}), expected);
}

TEST_F(Generate, TakesAnyTypeOfInteger) {
  const auto write_as = [&]<class T>(const std::string& type, T, const std::string& shape = "(5,)") {
    write("ids.npy", npy(type, shape, bytes_of(std::vector<T>(prompt.begin(), prompt.end()))));
    return tokens(8);
  };
  EXPECT_EQ(write_as("|u1", std::uint8_t{}), expected);
  EXPECT_EQ(write_as("<i2", std::int16_t{}), expected);
  EXPECT_EQ(write_as("<u8", std::uint64_t{}), expected);
  EXPECT_EQ(write_as("<i8", std::int64_t{}, "(1, 5)"), expected);
}

TEST_F(Generate, NamesWhatIsWrong) {
  EXPECT_TRUE(failed(tilefold(command(1, {}, "nowhere")), {"nowhere", "not a folder"}));
  EXPECT_TRUE(
      failed(tilefold(command(1, {"--context", "4"})), {"prompt of 5 tokens", "chosen context length of 4"}));
  for (const Words& wrong :
       {Words{"--top-p", "0"}, {"--temperature", "-1"}, {"--repetition-penalty", "0"}, {"--cache", "int8"}})
    EXPECT_TRUE(failed(tilefold(command(1, wrong)), {wrong[0]}, 2));
  EXPECT_TRUE(failed(tilefold(command(0)), {"--tokens"}, 2));

  write_prompt(Tokens(49, 1));
  EXPECT_TRUE(failed(tilefold(command(10)), {"prompt of 49 tokens", "model's context length of 48"}));
  write_prompt({1, 300});
  EXPECT_TRUE(failed(tilefold(command(1)), {"token 300 at index 1", "vocabulary of 300"}));
  const std::vector<std::pair<std::string, std::string>> files = {
      {npy("<i8", "(1,)", bytes_of<std::int64_t>({(1LL << 32) + 1})), "token 4294967297"},
      {npy("<i8", "(0,)", ""), "prompt is empty"},
      {npy("(2,)", {1, 2}), "not float32 2"},
      {npy("|u1", "(2, 2)", "abcd"), "not uint8 2x2"},
      {"1 2 3", "not a .npy file"}};
  for (const auto& [contents, reason] : files) {
    write("ids.npy", contents);
    EXPECT_TRUE(failed(tilefold(command(1)), {"ids.npy", reason}));
  }
}

}  // namespace
}  // namespace tilefold::test
