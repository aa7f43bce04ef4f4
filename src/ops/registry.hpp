#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/operators.hpp"

namespace tilefold {

struct Bounds {
  int least = 0;
  int most = 0;

  [[nodiscard]] constexpr bool contains(std::int64_t value) const { return value >= least && value <= most; }
};

/// Text that lies in its table. A pointer to it would need a relocation, which is larger than most names.
template <std::size_t MostLetters>
class InlineText {
 public:
  constexpr InlineText() = default;
  consteval InlineText(const char* text) {
    for (; text[size_] != 0; ++size_) letters_[size_] = text[size_];
  }
  [[nodiscard]] constexpr std::string_view view() const { return {letters_, size_}; }

 private:
  char letters_[MostLetters]{};
  std::uint8_t size_ = 0;
};

struct Definition {
  InlineText<35> name;
  InlineText<15> domain;
  Bounds opsets;
  Bounds inputs;
  /// The function may choose another for a node, through `Traits::layout`.
  Layout layout;
  ops::Operator* function;
};

/// Those that this build keeps, sorted by name.
std::span<const Definition> all_definitions();

/// Null if this build lacks the node's operator at its opset.
const Definition* find_definition(const Node& node);

/// A line for each operator that the graph, or one nested in it, needs and this build lacks.
std::vector<std::string> unsupported_operators(const Graph& graph);

}  // namespace tilefold
