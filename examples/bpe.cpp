#include "bpe.hpp"

#include <algorithm>
#include <bit>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "fail.hpp"

namespace {

enum class Kind : std::uint8_t { space, letter, digit, other };

/// Exact for ASCII. Beyond it, all is a letter but the blocks of punctuation and symbols, so an unusual text
/// may be cut differently than in training; it still decodes to itself.
Kind kind_of(std::string_view text) {
  const char32_t c = first_character(text).code;
  const auto in = [c](char32_t low, char32_t high) { return c >= low && c <= high; };
  if (c == ' ' || in('\t', '\r') || c == 0xa0 || in(0x2000, 0x200a) || c == 0x3000) return Kind::space;
  if (in('0', '9')) return Kind::digit;
  if (in('a', 'z') || in('A', 'Z')) return Kind::letter;
  const bool is_symbol = c < 0xc0 || c == 0xd7 || c == 0xf7 || in(0x2000, 0x2bff) || in(0x3000, 0x303f) ||
                         in(0xfe00, 0xff0f) || in(0x1f000, 0x1ffff);
  return is_symbol ? Kind::other : Kind::letter;
}

/// The length of a contraction, or of a run of one kind with the space before it.
std::size_t first_word(std::string_view text) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  std::size_t end = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  std::size_t last = 0;
  const Kind kind = kind_of(text.substr(end));
  while (end < text.size() && kind_of(text.substr(end)) == kind) {
    last = end;
    end += first_character(text.substr(end)).size;
  }
  // A run of spaces leaves its last to the next word.
  return kind == Kind::space && end < text.size() && last > 0 ? last : std::min(end, text.size());
}

std::ifstream open(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read " + path);
  return file;
}

}  // namespace

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) return {lead, 1, true};
  if (size == 1 || size > 4) return {};
  char32_t code = lead & (0x7fU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {0, size, false};
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3fU);
  }
  constexpr char32_t least[] = {0x80, 0x800, 0x10000};
  const bool valid = code >= least[size - 2] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? Character{code, size, true} : Character{};
}

Tokenizer::Tokenizer(const std::string& folder) {
  for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const char32_t code = visible ? byte : spare++;
    bytes_[code] = static_cast<char>(byte);
    if (code >= 0x80) spellings_[byte] = static_cast<char>(0xc0 | code >> 6);
    spellings_[byte] += static_cast<char>(code < 0x80 ? code : 0x80 | (code & 0x3f));
  }
  const auto vocabulary = nlohmann::json::parse(open(folder + "/vocab.json"), nullptr, false);
  if (!vocabulary.is_object()) fail(folder + "/vocab.json is not a JSON object of tokens and their numbers");
  for (const nlohmann::json& id : vocabulary) {
    if (!id.is_number_unsigned()) fail(folder + "/vocab.json has a token without a whole number");
  }
  vocabulary.get_to(ids_);
  for (const auto& [token, id] : ids_) tokens_[id] = token;

  std::ifstream merges = open(folder + "/merges.txt");
  for (std::string line; std::getline(merges, line);) {
    std::pair<std::string, std::string> pair;
    std::istringstream(line) >> pair.first >> pair.second;
    ranks_.emplace(std::move(pair), ranks_.size());
  }
}

std::vector<std::string> Tokenizer::merge(std::string_view word) const {
  std::vector<std::string> parts;
  for (const char byte : word) parts.push_back(spellings_[static_cast<unsigned char>(byte)]);
  while (true) {
    auto best = parts.end();
    std::size_t best_rank = ranks_.size();
    for (auto part = parts.begin(); part + 1 != parts.end(); ++part) {
      const auto found = ranks_.find({part[0], part[1]});
      if (found == ranks_.end() || found->second >= best_rank) continue;
      best = part;
      best_rank = found->second;
    }
    if (best == parts.end()) return parts;
    best[0] += best[1];
    parts.erase(best + 1);
  }
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, first_word(text));
    text.remove_prefix(word.size());
    for (const std::string& part : merge(word)) {
      if (!ids_.contains(part)) fail("vocab.json lacks the token " + part);
      tokens.push_back(ids_.at(part));
    }
  }
  return tokens;
}

std::string Tokenizer::decode(std::int64_t token) const {
  if (!tokens_.contains(token)) fail("vocab.json lacks token " + std::to_string(token));
  std::string bytes;
  for (std::string_view rest = tokens_.at(token); !rest.empty();) {
    const Character character = first_character(rest);
    const std::string_view spelling = rest.substr(0, character.size);
    bytes += bytes_.contains(character.code) ? std::string_view(&bytes_.at(character.code), 1) : spelling;
    rest.remove_prefix(spelling.size());
  }
  return bytes;
}
