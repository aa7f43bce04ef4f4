// A seeded language model, as the files of a folder and as plain arithmetic.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <tilefold/generator.hpp>

namespace tilefold::test {

using Tokens = std::vector<Token>;
/// Contents, by path.
using Files = std::map<std::string, std::string>;

struct TinyDecoder {
  enum class Export : std::uint8_t {
    genai,    ///< with `GroupQueryAttention`, a free head size, and names of its own
    optimum,  ///< with `Concat`
    merged,   ///< the same inside an `If`, whose branch with a cache has no causal mask
    no_cache,
  };

  static constexpr Index vocabulary = 300;
  static constexpr Index length = 48;

  Export form = Export::genai;
  bool position_ids = false;
  DataType id_type = DataType::int64;
  bool float16_scores = false;
  bool hybrid = false;           ///< with a running sum, which is state but no cache
  Token poison = -1;             ///< a token whose embedding is NaN
  std::string end_tokens = "2";  ///< as JSON

  [[nodiscard]] Files files() const;
  /// Those of the next token, from the whole text, in float64 and without the library.
  [[nodiscard]] std::vector<float> scores(const Tokens& text) const;
  /// The tokens that follow.
  [[nodiscard]] Tokens greedy(Tokens text, int count) const;
};

}  // namespace tilefold::test
