#include "generator/config_file.hpp"

#include <charconv>
#include <cstdio>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

/// The lexer's input.
struct JsonText {
  using char_type = char;  // NOLINT(readability-identifier-naming): the lexer names it

  int get_character() { return read < text.size() ? static_cast<unsigned char>(text[read++]) : EOF; }

  std::string_view text;
  std::size_t& read;
};

/// Lists the values that nlohmann's lexer finds. Its parsers would double the size of the code.
class Flattener {
 public:
  Flattener(const std::string& path, std::string_view text, std::vector<ConfigFile::Entry>& entries)
      : path_(path), text_(text), lexer_(JsonText{text, read_}), entries_(entries) {}

  void read_file() {
    advance();
    expect(kind_ == Kind::begin_object);
    read_value(0);
    expect(kind_ == Kind::end_of_input);
  }

 private:
  using Lexer = nlohmann::detail::lexer<nlohmann::json, JsonText>;
  using Kind = Lexer::token_type;

  // Past these, a hostile file could exhaust the stack or the memory. No key that we look for is as long.
  static constexpr int deepest = 100;
  static constexpr std::size_t longest_key = 100;

  void advance() {
    kind_ = lexer_.scan();
    // Python writes these into some models' files, although JSON lacks them. The lexer stops at their first
    // letter.
    for (const std::string_view word : {"Infinity", "NaN"}) {
      if (kind_ != Kind::parse_error || !text_.substr(read_ - 1).starts_with(word)) continue;
      read_ += word.size() - 1;
      kind_ = Kind::literal_null;
    }
  }

  [[noreturn]] void refuse(const char* reason) const {
    fail(quote(path_), " is not valid JSON: line ", lexer_.get_position().lines_read + 1, ": ", reason);
  }

  void expect(bool holds) const {
    if (holds) return;
    if (kind_ == Kind::parse_error) refuse(lexer_.get_error_message());
    refuse(concat("unexpected ", Lexer::token_type_name(kind_)).c_str());
  }

  void skip(Kind kind) {
    expect(kind_ == kind);
    advance();
  }

  void read_items(int depth) {
    if (depth > deepest) refuse("it is nested too deeply");
    const Kind end = kind_ == Kind::begin_object ? Kind::end_object : Kind::end_array;
    const std::size_t own_key = key_.size();
    advance();
    for (bool first = true; kind_ != end; first = false) {
      if (!first) skip(Kind::value_separator);
      if (end == Kind::end_object) {
        key_.append(own_key == 0 ? "" : ".").append(lexer_.get_string());
        skip(Kind::value_string);
        skip(Kind::name_separator);
      }
      read_value(depth + 1);
      key_.erase(own_key);
    }
  }

  void read_value(int depth) {
    switch (kind_) {
      case Kind::begin_object:
      case Kind::begin_array: read_items(depth); break;
      case Kind::value_string:
      case Kind::value_unsigned:
      case Kind::value_integer:
      case Kind::value_float:
        if (key_.size() <= longest_key) entries_.push_back({key_, lexer_.get_string()});
        break;
      default:
        expect(kind_ == Kind::literal_true || kind_ == Kind::literal_false || kind_ == Kind::literal_null);
    }
    advance();
  }

  const std::string& path_;
  std::string_view text_;
  std::size_t read_ = 0;
  Lexer lexer_;
  Kind kind_{};
  std::string key_;
  std::vector<ConfigFile::Entry>& entries_;
};

}  // namespace

ConfigFile::ConfigFile(std::string path) : path_(std::move(path)) {
  const FileContents file = read_file(path_);
  Flattener(path_, file.text(), entries_).read_file();
}

const ConfigFile::Entry* ConfigFile::find(Keys keys) const {
  const Entry* found = nullptr;
  for (const std::string_view key : keys) {
    for (const Entry& entry : entries_) {
      if (entry.key == key) found = &entry;
    }
    if (found != nullptr) break;
  }
  return found;
}

const ConfigFile::Entry& ConfigFile::at(Keys keys) const {
  const Entry* entry = find(keys);
  if (entry == nullptr) fail(quote(path_), " lacks '", *keys.begin(), "'");
  return *entry;
}

std::string_view ConfigFile::text_or(std::string_view key, std::string_view otherwise) const {
  const Entry* entry = find({key});
  return entry != nullptr ? entry->text : otherwise;
}

std::vector<std::int32_t> ConfigFile::integers(std::string_view key) const {
  std::vector<std::int32_t> values;
  for (const Entry& entry : entries_) {
    if (entry.key == key) values.push_back(integer(entry, -1));
  }
  return values;
}

std::int32_t ConfigFile::integer(const Entry& entry, std::int32_t least) const {
  std::int32_t value = 0;
  const char* end = entry.text.data() + entry.text.size();
  const auto [rest, error] = std::from_chars(entry.text.data(), end, value);
  if (error != std::errc() || (rest != end && std::string_view(rest, end) != ".0") || value < least)
    fail(quote(path_), ": '", entry.key, "' is ", quote(entry.text), ", which is no integer from ", least,
         " to ", std::numeric_limits<std::int32_t>::max());
  return value;
}

}  // namespace tilefold
