#include "text/tokenizer.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "text/unicode.hpp"

using tilefold::Failure;
using tilefold::Result;

Result<Tokens> Tokenizer::encode(std::string_view text, SpecialNames names) const {
  if (!is_utf8(text)) return Failure{"the text is not UTF-8"};
  Tokens tokens;
  for (const Stretch& outer : split_at_added(text, names, false)) {
    const std::string normalized = composes_ ? composed(outer.text) : std::string(outer.text);
    for (const Stretch& inner : split_at_added(normalized, names, true)) {
      if (const Result<> done = encode_words(inner.text, tokens); !done) return Failure{done.error()};
      if (inner.token) tokens.push_back(*inner.token);
    }
    if (outer.token) tokens.push_back(*outer.token);
  }
  return tokens;
}

std::string_view Tokenizer::decode(Token token) const {
  const auto found = texts_.find(token);
  return found != texts_.end() ? found->second : std::string_view();
}

std::optional<Token> Tokenizer::added_token(std::string_view name) const {
  const auto found = std::ranges::find(added_, name, &AddedToken::name);
  return found != added_.end() ? std::optional(found->token) : std::nullopt;
}

std::vector<Tokenizer::Stretch> Tokenizer::split_at_added(std::string_view text, SpecialNames names,
                                                          bool is_normalized) const {
  std::vector<Stretch> stretches;
  for (std::size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(added_, [&](const AddedToken& added) {
      return added.is_normalized == is_normalized && text.substr(at).starts_with(added.name);
    });
    if (found == added_.end()) {
      ++at;
    } else if (found->is_special && names == SpecialNames::are_text) {
      at += found->name.size();
    } else {
      stretches.push_back({text.substr(0, at), found->token});
      text.remove_prefix(std::exchange(at, 0) + found->name.size());
    }
  }
  stretches.push_back({text, std::nullopt});
  return stretches;
}

Result<> Tokenizer::encode_words(std::string_view text, Tokens& tokens) const {
  if (text.empty()) return {};
  std::vector<std::string_view> words{text};
  for (const Pattern& splitter : splitters_) {
    for (const std::string_view piece : std::exchange(words, {})) {
      if (Result<> done = splitter.split(piece, words); !done) return done;
    }
  }
  for (const std::string_view word : words) {
    if (Result<> done = encode_word(word, tokens); !done) return done;
  }
  return {};
}

Result<> Tokenizer::encode_word(std::string_view word, Tokens& tokens) const {
  if (const auto whole = tokens_.find(std::string(word)); prefers_whole_words_ && whole != tokens_.end()) {
    tokens.push_back(whole->second);
    return {};
  }
  Tokens parts;
  for (const char c : word) {
    const std::string byte(1, c);
    const auto found = tokens_.find(byte);
    if (found == tokens_.end()) return Failure{"the tokenizer has no token for the byte " + quote(byte)};
    parts.push_back(found->second);
  }
  apply_merges(parts);
  tokens.insert(tokens.end(), parts.begin(), parts.end());
  return {};
}

/// Joins the neighbours whose merge has the lowest rank, the leftmost first, until none has a merge.
void Tokenizer::apply_merges(Tokens& parts) const {
  constexpr Token gone = -1;
  // The parts are a linked list and the candidates a queue, so a long word does not take quadratic time.
  const std::size_t end = parts.size();
  std::vector<std::size_t> next(end);
  std::vector<std::size_t> previous(end + 1, end);
  std::iota(next.begin(), next.end(), std::size_t{1});
  std::iota(previous.begin() + 1, previous.end(), std::size_t{0});
  std::set<std::pair<std::size_t, std::size_t>> candidates;  // a rank, and the place of the left part

  const auto merge_at = [&](std::size_t left) -> const Merge* {
    if (left == end || next[left] == end) return nullptr;
    const auto found = merges_.find({parts[left], parts[next[left]]});
    return found != merges_.end() ? &found->second : nullptr;
  };
  const auto offer = [&](std::size_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };

  for (std::size_t left = 0; left < end; ++left) offer(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.extract(candidates.begin()).value();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // one of its parts has been merged since
    const std::size_t right = next[left];
    parts[left] = merge->result;
    parts[right] = gone;
    next[left] = next[right];
    previous[next[left]] = left;
    offer(previous[left]);
    offer(left);
  }
  std::erase(parts, gone);
}
