// The JSON files that describe a model.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold {

/// A JSON file as a flat list of its values. Every failure throws an `Error` that names the file.
class ConfigFile {
 public:
  /// A key joins the names of nested objects with dots. The items of an array share its key. Only
  /// strings and numbers are kept.
  struct Entry {
    std::string key;
    std::string text;
  };

  /// The spellings of one key, with the preferred one first.
  using Keys = std::initializer_list<std::string_view>;

  explicit ConfigFile(std::string path);

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Null if there is none.
  [[nodiscard]] const Entry* find(Keys keys) const;
  [[nodiscard]] const Entry& at(Keys keys) const;
  [[nodiscard]] std::string_view text_or(std::string_view key, std::string_view otherwise) const;
  /// A positive integer.
  [[nodiscard]] Index size(Keys keys) const { return integer(at(keys), 1); }
  /// One integer or an array of them; empty if there is no such key.
  [[nodiscard]] std::vector<std::int32_t> integers(std::string_view key) const;

 private:
  [[nodiscard]] std::int32_t integer(const Entry& entry, std::int32_t least) const;

  std::string path_;
  std::vector<Entry> entries_;
};

}  // namespace tilefold
