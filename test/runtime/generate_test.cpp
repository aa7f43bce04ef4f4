// The example that generates text, on a model whose next token depends on all of its cache.
#ifdef TILEFOLD_GENERATE

#include <cstdio>
#include <fstream>
#include <set>

#include "support/builder.hpp"

namespace tilefold::test {
namespace {

/// With s the sum of all tokens so far, the mask's length and the last position, tokens s, s + 1 and s + 2
/// (modulo 7) have probabilities of about 0.5, 0.3 and 0.2.
std::string tiny_model() {
  Builder b;
  const auto declare = [&](const char* name, DataType type, const Shape& shape) {
    std::string axes;
    for (const Index size : shape) axes += field(1, size < 0 ? field(2, "free") : field(1, size));
    b.append(
        field(11, field(1, name) + field(2, field(1, field(1, static_cast<int>(type)) + field(2, axes)))));
  };
  for (const char* name : {"input_ids", "attention_mask", "position_ids"})
    declare(name, DataType::int64, {1, -1});
  declare("past.0", DataType::float32, {1, 1, -1, 1});
  const Name fresh = b.op("Reshape", {b.op("Cast", {"input_ids"}, {{"to", 1}}), b.list({1, 1, -1, 1})});
  const Name cache = b.op("Concat", {"past.0", fresh}, {{"axis", 2}});
  const Name tokens = b.op("Cast", {b.op("ReduceSum", {cache}, {{"keepdims", 0}})}, {{"to", 7}});
  const Name sum =
      b.op("Add", {b.op("Add", {tokens, b.op("ReduceSum", {"attention_mask"})}), "position_ids"});
  std::vector<float> table(49, -100);
  for (std::size_t row = 0; row < 7; ++row) {
    for (std::size_t rank = 0; rank < 3; ++rank)
      table[row * 7 + (row + rank) % 7] = -0.47F * static_cast<float>(rank);
  }
  b.output(b.op("Gather", {b.constant(floats({7, 7}, table)), b.op("Mod", {sum, b.list({7})})}));
  b.output(cache);
  return b.file();
}

class Generate : public testing::Test {
 protected:
  Generate() {
    write_vocabulary("6");
    std::ofstream(model_.folder() + "/merges.txt") << "#version: 0.2\na b\r\n\xc4\xa0 ab\n";
  }

  void write_vocabulary(const char* last_id) const {
    // These stand for a space and an escape.
    std::ofstream(model_.folder() + "/vocab.json")
        << R"({"a":0,"b":1,"c":2,"ab":3,"\u0120":4,"\u0120ab":5,"\u011b":)" << last_id << "}";
  }

  /// Standard output, or "failed".
  [[nodiscard]] std::string run(const std::string& arguments) const {
    const std::string command = TILEFOLD_GENERATE " '" + model_.folder() + "' " + arguments + " 2>/dev/null";
    FILE* pipe = popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
    std::string text;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
    return pclose(pipe) == 0 ? text : "failed";
  }

  /// What can follow "b".
  [[nodiscard]] std::set<std::string> choices(const std::string& flags) const {
    std::set<std::string> texts;
    for (int seed = 0; seed < 16; ++seed)
      texts.insert(run("b --tokens 1 --seed " + std::to_string(seed) + flags));
    return texts;
  }

 private:
  TemporaryFile model_{tiny_model()};
};

TEST_F(Generate, GreedyTextFollowsTheCache) {
  // The prompt is tokens 2 and 5; then come 3, 1, 4, 3, 1, 4.
  EXPECT_EQ(run("'c ab' --top-k 1 --tokens 6"), "c ababb abb \n");
  EXPECT_EQ(run("' ab' --top-k 1 --tokens 1"), " ab\\x1b\n");
}

TEST_F(Generate, TopKAndTopPLimitTheChoice) {
  using Texts = std::set<std::string>;
  EXPECT_EQ(choices(" --top-p 1"), (Texts{"bc\n", "bab\n", "b \n"}));
  EXPECT_EQ(choices(" --top-k 2"), (Texts{"bc\n", "bab\n"}));
  EXPECT_EQ(choices(" --top-p 0.7"), (Texts{"bc\n", "bab\n"}));
}

TEST_F(Generate, ASeedFixesTheText) {
  EXPECT_EQ(run("a --seed 5"), run("a --seed 5 --threads 1"));
  EXPECT_NE(run("a --seed 5"), run("a --seed 6"));
}

TEST_F(Generate, RefusesATokenWithoutAWholeNumber) {
  for (const char* id : {"6", "6.5", "7.3e35", "-1", "true"}) {
    write_vocabulary(id);
    EXPECT_EQ(run("c --tokens 1 --top-k 1") == "failed", std::string(id) != "6") << id;
  }
}

TEST_F(Generate, RefusesBadArguments) {
  for (const char* arguments : {"''", "a --top-p 0", "a --top-k x", "a --tokens", "a --seed -1", "z"})
    EXPECT_EQ(run(arguments), "failed") << arguments;
}

}  // namespace
}  // namespace tilefold::test

#endif
