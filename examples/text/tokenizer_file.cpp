// Reads tokenizer.json. Every value's type is checked first, as nlohmann aborts where it cannot throw.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>

#include <nlohmann/json.hpp>

#include "text/fail.hpp"
#include "text/tokenizer.hpp"
#include "text/unicode.hpp"

namespace {

using Json = nlohmann::json;

/// The pre-tokenizer ByteLevel splits as GPT-2 does.
constexpr std::string_view gpt2_words =
    R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";

/// Null if there is no such field.
const Json& field(const Json& object, const std::string& name) {
  static const Json null;
  const auto found = object.find(name);
  return found != object.end() ? *found : null;
}

/// The file spells each byte as a visible character: its own if it has one, or else the next from U+0100.
std::map<std::string, char, std::less<>> byte_spellings() {
  std::map<std::string, char, std::less<>> bytes;
  for (unsigned byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const unsigned code = visible ? byte : spare++;
    const std::string two_bytes{static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 0x3f))};
    bytes[code < 0x80 ? std::string(1, static_cast<char>(code)) : two_bytes] = static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

class TokenizerFile {
 public:
  TokenizerFile(std::string path, Tokenizer& tokenizer) : path_(std::move(path)), tokenizer_(tokenizer) {}

  void read() {
    std::error_code unknown;
    std::ifstream stream(path_, std::ios::binary);
    if (!stream || std::filesystem::is_directory(path_, unknown)) fail("cannot read " + quote(path_));
    const Json file = Json::parse(stream, nullptr, false);
    if (!file.is_object()) refuse("it is not valid JSON in UTF-8, or is no object");
    read_model(field(file, "model"));
    read_normalizer(file);
    read_pre_tokenizer(file);
    read_post_processor(file);
    read_added_tokens(file);
    for (const Json* decoder : steps(file, "decoder", "decoders")) {
      if (text(*decoder, "type") != "ByteLevel") lacks("the decoder", text(*decoder, "type"));
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const { fail(quote(path_) + ": " + reason); }
  [[noreturn]] void lacks(const std::string& kind, std::string_view name) const {
    refuse(kind + " " + quote(name) + " is not supported");
  }

  [[nodiscard]] std::string_view text(const Json& object, const std::string& name) const {
    const auto* value = field(object, name).get_ptr<const std::string*>();
    if (value == nullptr) refuse(quote(name) + " is missing, or is not a string");
    return *value;
  }

  [[nodiscard]] bool flag(const Json& object, const std::string& name, bool otherwise = false) const {
    const Json& value = field(object, name);
    if (!value.is_null() && !value.is_boolean()) refuse(quote(name) + " is neither true nor false");
    return value.is_null() ? otherwise : value.get<bool>();
  }

  /// Empty if it is missing.
  [[nodiscard]] const Json& list(const Json& object, const std::string& name) const {
    const Json& value = field(object, name);
    if (!value.is_null() && !value.is_array()) refuse(quote(name) + " is not a list");
    return value;
  }

  [[nodiscard]] Token number(const Json& id, std::string_view name) const {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > std::numeric_limits<Token>::max())
      refuse("the token " + quote(name) + " has no whole number from 0 to 2147483647");
    return id.get<Token>();
  }

  void refuse_settings(const Json& object, std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      const Json& value = field(object, name);
      const bool is_off = value.is_null() || value == false || value == 0 || value == "";
      if (!is_off) lacks("the setting", name);
    }
  }

  /// A stage has no step, one, or a Sequence of them.
  [[nodiscard]] std::vector<const Json*> steps(const Json& file, const char* stage, const char* items) const {
    const Json& value = field(file, stage);
    if (value.is_null()) return {};
    if (text(value, "type") != "Sequence") return {&value};
    std::vector<const Json*> all;
    for (const Json& step : list(value, items)) all.push_back(&step);
    return all;
  }

  /// Nothing if it has a character that spells no byte, as an added token's name may.
  [[nodiscard]] std::optional<std::string> bytes_of(std::string_view spelling) const {
    std::string bytes;
    while (!spelling.empty()) {
      const auto found = spellings_.find(spelling.substr(0, (spelling[0] & 0x80) != 0 ? 2 : 1));
      if (found == spellings_.end()) return std::nullopt;
      bytes += found->second;
      spelling.remove_prefix(found->first.size());
    }
    return bytes;
  }

  void read_model(const Json& model) {
    // Older files give no type.
    if (model.contains("type") && text(model, "type") != "BPE") lacks("the model", text(model, "type"));
    refuse_settings(model, {"dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix"});
    tokenizer_.prefers_whole_words_ = flag(model, "ignore_merges");
    const Json& vocabulary = field(model, "vocab");
    if (!vocabulary.is_object() || !model.contains("merges")) refuse("its model needs 'vocab' and 'merges'");
    for (auto entry = vocabulary.begin(); entry != vocabulary.end(); ++entry) {
      const Token token = number(entry.value(), entry.key());
      const std::optional<std::string> bytes = bytes_of(entry.key());
      if (bytes) tokenizer_.tokens_[*bytes] = token;
      tokenizer_.texts_[token] = bytes.value_or(entry.key());
    }

    const auto token_of = [&](const std::string& spelling) {
      if (!vocabulary.contains(spelling)) refuse("a merge needs the missing token " + quote(spelling));
      return number(field(vocabulary, spelling), spelling);
    };
    std::size_t rank = 0;
    for (const Json& merge : list(model, "merges")) {
      const auto [left, right] = sides_of(merge, rank);
      tokenizer_.merges_[{token_of(left), token_of(right)}] = {rank++, token_of(left + right)};
    }
  }

  /// A merge is "left right", or in newer files ["left", "right"].
  [[nodiscard]] std::pair<std::string, std::string> sides_of(const Json& merge, std::size_t rank) const {
    if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string())
      return {merge[0].get<std::string>(), merge[1].get<std::string>()};
    const std::string both = merge.is_string() ? merge.get<std::string>() : "";
    const std::size_t space = both.find(' ');
    if (space == std::string::npos) refuse("merge " + std::to_string(rank + 1) + " is not a pair of tokens");
    return {both.substr(0, space), both.substr(space + 1)};
  }

  void read_normalizer(const Json& file) {
    for (const Json* step : steps(file, "normalizer", "normalizers")) {
      if (text(*step, "type") != "NFC") lacks("the normalizer", text(*step, "type"));
      tokenizer_.composes_ = true;
    }
  }

  void add_splitter(std::string_view source, bool is_literal = false) {
    const tilefold::Result<Pattern> pattern = Pattern::compile(source, is_literal);
    if (!pattern) refuse(pattern.error());
    tokenizer_.splitters_.push_back(*pattern);
  }

  void read_pre_tokenizer(const Json& file) {
    bool has_bytes = false;
    for (const Json* step : steps(file, "pre_tokenizer", "pretokenizers")) {
      const std::string_view type = text(*step, "type");
      if (has_bytes) lacks("after 'ByteLevel', the pre-tokenizer", type);
      refuse_settings(*step, {"add_prefix_space", "invert"});
      if (type == "ByteLevel") {
        has_bytes = true;
        if (flag(*step, "use_regex", true)) add_splitter(gpt2_words);
      } else if (type == "Digits") {
        add_splitter(flag(*step, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
      } else if (type == "Split") {
        if (text(*step, "behavior") != "Isolated") lacks("the behavior", text(*step, "behavior"));
        const Json& pattern = field(*step, "pattern");
        const bool is_literal = pattern.contains("String");
        add_splitter(text(pattern, is_literal ? "String" : "Regex"), is_literal);
      } else {
        lacks("the pre-tokenizer", type);
      }
    }
    if (!has_bytes) refuse("only tokenizers with the pre-tokenizer 'ByteLevel' are supported");
  }

  void read_post_processor(const Json& file) {
    for (const Json* step : steps(file, "post_processor", "processors")) {
      const std::string_view type = text(*step, "type");
      if (type == "TemplateProcessing") {
        read_template(*step);
      } else if (type != "ByteLevel") {  // which changes no token
        lacks("the post-processor", type);
      }
    }
  }

  /// The tokens after the text are left out, as they would end it, and the model is to continue it.
  void read_template(const Json& step) {
    for (const Json& item : list(step, "single")) {
      if (item.contains("Sequence")) break;
      const std::string name(text(field(item, "SpecialToken"), "id"));
      for (const Json& id : list(field(field(step, "special_tokens"), name), "ids"))
        tokenizer_.start_tokens_.push_back(number(id, name));
    }
  }

  void read_added_tokens(const Json& file) {
    for (const Json& entry : list(file, "added_tokens")) {
      refuse_settings(entry, {"single_word", "lstrip", "rstrip"});
      std::string name(text(entry, "content"));
      const Token token = number(field(entry, "id"), name);
      const bool is_normalized = flag(entry, "normalized");
      if (is_normalized && tokenizer_.composes_) name = composed(name);
      tokenizer_.texts_[token] = name;
      if (!name.empty()) tokenizer_.added_.push_back({name, token, flag(entry, "special"), is_normalized});
    }
    std::ranges::sort(tokenizer_.added_, std::greater(), [](const auto& added) { return added.name.size(); });
  }

  std::string path_;
  Tokenizer& tokenizer_;
  std::map<std::string, char, std::less<>> spellings_ = byte_spellings();
};

Tokenizer::Tokenizer(const std::string& path) { TokenizerFile(path, *this).read(); }
