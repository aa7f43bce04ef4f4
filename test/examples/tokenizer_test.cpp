// The examples' tokenizer, against the tokens that tokenizers/make.py got from Hugging Face's.
#include "text/tokenizer.hpp"

#include <fstream>

#include <nlohmann/json.hpp>

#include "support/builder.hpp"
#include "text/unicode.hpp"

namespace tilefold::test {
namespace {

using Json = nlohmann::json;

Json fixture(const std::string& name) {
  return Json::parse(std::ifstream(TILEFOLD_SOURCE_DIR "/test/examples/tokenizers/" + name));
}

Tokenizer changed(const Json& change) {
  Json file = fixture("tokenizer.json");
  file.merge_patch(change);
  return Tokenizer(TemporaryFile(file.dump()).path());
}

Tokens with_start(const Tokenizer& tokenizer, const std::string& text, SpecialNames names) {
  Tokens all = tokenizer.start_tokens();
  const Result<Tokens> tokens = tokenizer.encode(text, names);
  EXPECT_TRUE(tokens) << tokens.error();
  if (tokens) all.insert(all.end(), tokens->begin(), tokens->end());
  return all;
}

TEST(Tokenizer, GivesTheOraclesTokens) {
  const Json expected = fixture("expected.json");
  const std::vector<std::string> texts = expected["texts"];
  ASSERT_FALSE(expected["cases"].empty());
  for (const Json& one : expected["cases"]) {
    SCOPED_TRACE(one["name"].dump());
    const Tokenizer tokenizer = changed(one["change"]);
    for (std::size_t i = 0; i < texts.size(); ++i)
      EXPECT_EQ(with_start(tokenizer, texts[i], SpecialNames::are_tokens), one["tokens"][i].get<Tokens>())
          << i;
    EXPECT_EQ(with_start(tokenizer, texts.back(), SpecialNames::are_text), one["last as text"].get<Tokens>());
  }
}

TEST(Tokenizer, DecodesTheOraclesTokensToTheirText) {
  const Json expected = fixture("expected.json");
  const Tokenizer tokenizer = changed(Json::object());
  for (std::size_t i = 0; i < expected["texts"].size(); ++i) {
    std::string text;
    for (const Token token : expected["cases"][0]["tokens"][i]) text += tokenizer.decode(token);
    EXPECT_EQ(text, expected["texts"][i].get<std::string>());
  }
  EXPECT_EQ(tokenizer.decode(100000), "");
}

TEST(Tokenizer, RefusesByNameWhatItCannotDo) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model":{"type":"Unigram"}})", "'Unigram'"},
      {R"({"model":{"byte_fallback":true}})", "'byte_fallback'"},
      {R"({"model":{"dropout":0.1}})", "'dropout'"},
      {R"({"model":{"vocab":null}})", "'vocab'"},
      {R"({"model":{"vocab":{"a":6.5}}})", "'a' has no whole number"},
      {R"({"model":{"vocab":{"a":-1}}})", "'a' has no whole number"},
      {R"({"model":{"vocab":{"a":4294967296}}})", "'a' has no whole number"},
      {R"({"model":{"merges":["a a",["a"]]}})", "merge 2 "},
      {R"({"model":{"merges":["q z"]}})", "'qz'"},
      {R"({"normalizer":{"type":"Lower\u001bcase"}})", R"('Lower\x1bcase')"},
      {R"({"pre_tokenizer":{"type":"Metaspace"}})", "'Metaspace'"},
      {R"({"pre_tokenizer":null})", "'ByteLevel'"},
      {R"({"pre_tokenizer":{"add_prefix_space":true}})", "'add_prefix_space'"},
      {R"({"pre_tokenizer":{"use_regex":"no"}})", "'use_regex'"},
      {R"({"pre_tokenizer":{"type":"Split","behavior":"Removed"}})", "'Removed'"},
      {R"({"pre_tokenizer":{"type":"Split","behavior":"Isolated","pattern":{"Regex":"("}}})", "'('"},
      {R"({"post_processor":{"type":"RobertaProcessing"}})", "'RobertaProcessing'"},
      {R"({"decoder":{"type":"WordPiece"}})", "'WordPiece'"},
      {R"({"added_tokens":[{"id":0,"content":"x","lstrip":true}]})", "'lstrip'"},
      {R"({"added_tokens":7})", "'added_tokens'"},
  };
  for (const auto& [change, name] : cases) {
    try {
      changed(Json::parse(change));
      ADD_FAILURE() << change;
    } catch (const std::runtime_error& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, name, error.what());
    }
  }
}

TEST(Tokenizer, RefusesTextThatItWouldLose) {
  const Tokenizer tokenizer = changed(Json::parse(R"({"model":{"vocab":{"~":null}}})"));
  EXPECT_EQ(tokenizer.encode("a~", SpecialNames::are_text).error(),
            "the tokenizer has no token for the byte '~'");
  EXPECT_EQ(tokenizer.encode("caf\xe9", SpecialNames::are_text).error(), "the text is not UTF-8");
}

TEST(TextStream, PrintsWholeCharactersAndSpellsOutControls) {
  TextStream out;
  const auto printed = [&](std::string_view bytes) {
    testing::internal::CaptureStdout();
    out.print(bytes);
    return testing::internal::GetCapturedStdout();
  };
  EXPECT_EQ(printed("a\t\xf0\x9f"), "a\t");
  EXPECT_EQ(printed("\xa6"), "");
  EXPECT_EQ(printed("\x89\xc2"), "\xf0\x9f\xa6\x89");
  EXPECT_EQ(printed("\x9b\r\x1b\xe2\x80"), R"(\xc2\x9b\x0d\x1b)");
  EXPECT_EQ(printed("\n"), "\\xe2\\x80\n");
}

}  // namespace
}  // namespace tilefold::test
