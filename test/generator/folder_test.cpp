// The files of a model's folder, in their usual spellings and with their usual faults.
#include "generator/folders.hpp"

namespace tilefold::test {
namespace {

/// With every `from` in one file replaced.
Files edited(Files files, const std::string& file, const std::string& from, const std::string& to) {
  std::string& text = files.at(file);
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return files;
}

Files without(Files files, const std::string& file) {
  files.erase(file);
  return files;
}

Files genai_with(const std::string& from, const std::string& to) {
  return edited(TinyDecoder().files(), "genai_config.json", from, to);
}

Files optimum_with(const std::string& config) {
  Files files = TinyDecoder{.form = Export::optimum}.files();
  files["config.json"] = config;
  return files;
}

TEST(Folders, GiveTheirSizesAndEndTokens) {
  const Generator one = checked(open_files(TinyDecoder().files()));
  EXPECT_EQ(one.context_length(), 48);
  EXPECT_EQ(one.vocabulary_size(), 300);
  EXPECT_EQ(one.end_tokens(), Tokens{2});
  const Generator several = checked(open_files(TinyDecoder{.end_tokens = "[7, 0]"}.files()));
  EXPECT_EQ(several.end_tokens(), (Tokens{7, 0}));
  EXPECT_TRUE(several.is_end(0));
  EXPECT_FALSE(several.is_end(2));
  EXPECT_EQ(checked(open_files(TinyDecoder{.end_tokens = "null"}.files())).end_tokens(), Tokens{});
}

TEST(Folders, PreferTheEndTokensOfTheGenerationConfig) {
  Files files = optimum_with(R"({"eos_token_id": 2})");
  files["generation_config.json"] = R"({"eos_token_id": [3, 4]})";
  EXPECT_EQ(checked(open_files(files)).end_tokens(), (Tokens{3, 4}));
  files["generation_config.json"] = R"({"bos_token_id": 1})";
  EXPECT_EQ(checked(open_files(files)).end_tokens(), Tokens{2});
}

TEST(Folders, SpellTheirLengthInSeveralWays) {
  const std::vector<std::pair<std::string, Index>> cases = {
      {R"({"n_ctx": 9, "n_positions": 20})", 20},
      {R"({"max_seq_len": 21.0})", 21},
      {R"({"time_step_limit": [-Infinity, Infinity], "x": NaN, "n_ctx": 25})", 25},
      {R"({"text_config": {"max_position_embeddings": 22}})", 22},
      {R"({"vision": [{"n_positions": 5}], "n_positions": 23, "x": {"n_positions": 6}})", 23},
      {R"({"n_\u0070ositions": 24})", 24},
      {R"({"max_position_embeddings": 131072})", 8192},
      {"{}", 8192}};
  for (const auto& [config, length] : cases)
    EXPECT_EQ(checked(open_files(optimum_with(config))).context_length(), length) << config;
  EXPECT_EQ(checked(open_files(optimum_with("{}"), {.plan = {.context = 9000}})).context_length(), 9000);
}

TEST(Folders, ReadAsWindowsSavesThem) {
  Files files = genai_with("\n", "\r\n");
  files["genai_config.json"].insert(0, "\xef\xbb\xbf");
  Generator generator = checked(Generator::open(TemporaryFolder(files).path() + "/"));
  ASSERT_TRUE(generator.append(prompt));
  EXPECT_TRUE(scores_agree(generator, {}));
}

TEST(Folders, NameTheFileThatTheyLack) {
  constexpr ErrorCode file = ErrorCode::file;
  const Files genai = TinyDecoder().files();
  EXPECT_TRUE(fails(open_files({}), file, {"tiny", "is not a folder"}));
  EXPECT_TRUE(fails(Generator::open(TemporaryFolder(genai).path() + "/decoder.onnx"), file,
                    {"decoder.onnx", "is not a folder"}));
  EXPECT_TRUE(fails(open_files(without(genai, "genai_config.json")), file,
                    {"tiny", "genai_config.json nor config.json"}));
  EXPECT_TRUE(fails(open_files(without(genai, "decoder.onnx")), file, {"tiny/decoder.onnx"}));
  EXPECT_TRUE(fails(open_files(without(optimum_with("{}"), "model.onnx")), file, {"tiny", "model.onnx"}));

  Builder net;
  const std::string location = field(13, field(1, "location") + field(2, "weights.data")) + field(14, 1);
  net.append(field(5, tensor_header("w", DataType::float32, {4}) + location));
  net.output(net.op("Add", {net.random_input({4}), "w"}));
  EXPECT_TRUE(fails(open_files({{"config.json", "{}"}, {"model.onnx", net.file()}}), file, {"weights.data"}));
}

TEST(Folders, NameWhatIsWrongWithTheirJson) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "line 1: unexpected end of input"},
      {"[]", "unexpected '['"},
      {"{\n\"a\": 1,\n}", "line 3: unexpected '}'"},
      {R"({"a": [1,]})", "unexpected ']'"},
      {R"({"a": [1})", "unexpected '}'"},
      {R"({"a": 1 "b": 2})", "unexpected string"},
      {R"({"a" 1})", "unexpected number"},
      {R"({1: 1})", "unexpected number"},
      {R"({"a": "b)", "missing closing quote"},
      {"{\"a\": \"\xff\"}", "UTF-8"},
      {R"({"a": Infinite})", "invalid literal"},
      {"{} {}", "unexpected '{'"},
      {"{\"a\":" + std::string(1'000'000, '['), "nested too deeply"}};
  for (const auto& [config, reason] : cases)
    EXPECT_TRUE(fails(open_files({{"config.json", config}}), ErrorCode::invalid_model,
                      {"config.json", "not valid JSON", reason}));
}

TEST(Folders, NameAKeyThatIsMissingOrWrong) {
  const auto refused = [](const std::string& from, const std::string& to,
                          const std::vector<std::string>& parts) {
    return fails(open_files(genai_with(from, to)), ErrorCode::invalid_model, parts);
  };
  EXPECT_TRUE(refused("context_length", "x", {"genai_config.json", "lacks 'model.context_length'"}));
  EXPECT_TRUE(refused("filename", "x", {"lacks 'model.decoder.filename'"}));
  EXPECT_TRUE(refused("head_size", "x", {"lacks 'model.decoder.head_size'"}));
  EXPECT_TRUE(refused("present_key_names", "x", {"lacks 'model.decoder.outputs.present_key_names'"}));
  for (const std::string value : {"0", "-48", "4.5", "99999999999"})
    EXPECT_TRUE(refused("48", value, {"'model.context_length' is '" + value + "'"}));
  EXPECT_TRUE(refused("\"eos_token_id\": 2", R"("eos_token_id": "\u001b")", {"eos_token_id", "\\x1b"}));
  EXPECT_TRUE(says(open_files(genai_with("\"scores\"", "\"other\"")).error(), {"'other'"}));
  EXPECT_TRUE(says(open_files(genai_with("new.key", "other")).error(), {"'other0'"}));
  EXPECT_FALSE(open_files(genai_with("\"head_size\": 16", "\"head_size\": 8")));
}

TEST(Folders, NameWhatTheModelHasOrLacks) {
  EXPECT_TRUE(fails(open_files(TinyDecoder{.form = Export::no_cache}.files()), ErrorCode::unsupported,
                    {"model.onnx", "no inputs for a key-value cache"}));
  EXPECT_TRUE(fails(open_files(genai_with("\"text\"", "\"other\"")), ErrorCode::unsupported,
                    {"input 'text'", "cannot supply"}));
}

TEST(Folders, RefuseOptionsThatCannotWork) {
  const Files files = TinyDecoder().files();
  EXPECT_TRUE(fails(open_files(files, {.piece = 0}), ErrorCode::invalid_argument, {"piece"}));
  EXPECT_TRUE(fails(open_files(files, {.plan = {.context = -1}}), ErrorCode::invalid_argument, {"context"}));
  EXPECT_TRUE(fails(open_files(files, {.plan = {.release_weights = true}}), ErrorCode::invalid_argument,
                    {"release"}));
  EXPECT_TRUE(fails(open_files(files, {.limits = {.memory = 1000}}), ErrorCode::out_of_memory, {"memory"}));
}

}  // namespace
}  // namespace tilefold::test
