#include "generator/config_file.hpp"

#include <charconv>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

/// Takes the events of nlohmann's SAX parser, which does not recurse.
class Flattener {
 public:
  Flattener(const std::string& path, std::string_view text, std::vector<ConfigFile::Entry>& entries)
      : path_(path), text_(text), entries_(entries) {}

  static bool null() { return true; }
  bool boolean(bool value) { return string(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return string(concat(value)); }
  bool number_unsigned(std::uint64_t value) { return string(concat(value)); }
  bool number_float(double /*value*/, std::string_view text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return true; }
  bool string(std::string_view text) {
    // No key that we look for is as long, and a copy for each value could exhaust the memory.
    constexpr std::size_t longest_key = 100;
    if (key_.size() <= longest_key) entries_.push_back({key_, std::string(text)});
    return true;
  }

  static bool start_array(std::size_t /*size*/) { return true; }
  static bool end_array() { return true; }
  bool start_object(std::size_t /*size*/) {
    key_lengths_.push_back(key_.size());
    return true;
  }
  bool key(std::string_view name) {
    key_.resize(key_lengths_.back());
    key_.append(key_.empty() ? "" : ".").append(name);
    return true;
  }
  bool end_object() {
    key_.resize(key_lengths_.back());
    key_lengths_.pop_back();
    return true;
  }

  [[noreturn]] bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                                const std::exception& error) {
    fail(quote(path_), " is not valid JSON: ", quote(error.what()));
  }

 private:
  const std::string& path_;
  std::string_view text_;
  std::vector<ConfigFile::Entry>& entries_;
  std::string key_;
  std::vector<std::size_t> key_lengths_;  ///< those of the open objects' own keys
};

}  // namespace

ConfigFile::ConfigFile(std::string path) : path_(std::move(path)) {
  const FileContents file = read_file(path_);
  const std::string_view text = file.text();
  Flattener flattener(path_, text, entries_);
  // `json::sax_parse` would bring in the readers of five binary formats too.
  auto input = nlohmann::detail::input_adapter(text.begin(), text.end());
  nlohmann::detail::parser<nlohmann::json, decltype(input)>(std::move(input)).sax_parse(&flattener);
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
  if (error != std::errc() || rest != end || value < least)
    fail(quote(path_), ": '", entry.key, "' is ", quote(entry.text), ", which is no integer from ", least,
         " to ", std::numeric_limits<std::int32_t>::max());
  return value;
}

}  // namespace tilefold
