// TfIdfVectorizer, which counts the n-grams in rows of integer tokens.
#include <algorithm>
#include <map>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// The pool of n-grams, as a trie.
class GramPool {
 public:
  static constexpr Index none = -1;

  /// `starts` says where the 1-grams, the 2-grams and so on begin among the tokens.
  GramPool(const std::vector<std::int64_t>& tokens, const std::vector<Index>& starts) {
    for (std::size_t level = 0; level < starts.size(); ++level) {
      const Range part{starts[level], level + 1 < starts.size() ? starts[level + 1] : std::ssize(tokens)};
      const auto length = static_cast<Index>(level + 1);
      require(part.begin >= 0 && part.begin <= part.end && part.end <= std::ssize(tokens) &&
                  (part.end - part.begin) % length == 0,
              "attribute 'ngram_counts' does not cut the pool into whole n-grams");
      for (Index at = part.begin; at < part.end; at += length) add({tokens.data() + at, level + 1});
    }
  }

  [[nodiscard]] Index size() const { return size_; }

  /// Calls `found(gram)` for each n-gram of the pool, with a length among `lengths`, that the tokens begin
  /// with.
  void match(const std::int64_t* tokens, Index step, Range lengths, FunctionRef<void(Index)> found) const {
    Index state = 0;
    for (Index length = 1; length < lengths.end; ++length) {
      const auto edge = edges_.find({state, tokens[(length - 1) * step]});
      if (edge == edges_.end()) return;
      if (length >= lengths.begin && edge->second.gram != none) found(edge->second.gram);
      state = edge->second.state;
    }
  }

 private:
  struct Prefix {
    Index state = 0;
    Index gram = none;  ///< its place in the pool, if it is a whole n-gram
  };

  void add(std::span<const std::int64_t> gram) {
    Prefix root;
    Prefix* prefix = &root;
    for (const std::int64_t token : gram) {
      prefix = &edges_.try_emplace({prefix->state, token}, Prefix{std::ssize(edges_) + 1}).first->second;
    }
    require(prefix->gram == none, "the pool holds an n-gram twice");
    prefix->gram = size_++;
  }

  std::map<std::pair<Index, std::int64_t>, Prefix> edges_;
  Index size_ = 0;
};

}  // namespace

Kernel tf_idf_vectorizer(OpContext& op) {
  require(!op.has_attribute("pool_strings"), ErrorCode::unsupported, "strings are not supported");
  for (const char* name : {"mode", "pool_int64s", "ngram_counts", "ngram_indexes"})
    require(op.has_attribute(name), "attribute '", name, "' is missing");
  const Value& input = index_input(op, 0);
  require_rank(input, 1, 2);
  const std::string_view mode = op.choice("mode", {"TF", "IDF", "TFIDF"});
  const Index shortest = op.integer("min_gram_length");
  const Index longest = op.integer("max_gram_length");
  const Index skips = op.integer("max_skip_count");
  require(shortest >= 1 && longest >= shortest && skips >= 0,
          "the n-grams' lengths or skips are out of range");
  const Tensor tokens = op.tensor("pool_int64s").value_or(Tensor());
  require(tokens.type() == DataType::int64, "attribute 'pool_int64s' must hold integers");
  const auto pool = std::make_shared<const GramPool>(elements_of<std::int64_t>(tokens),
                                                     op.integers("ngram_counts").value_or(Shape{}));
  const std::vector<Index> places = op.integers("ngram_indexes").value_or(Shape{});
  require(std::ssize(places) == pool->size() && !places.empty() && std::ranges::min(places) >= 0,
          "attribute 'ngram_indexes' must give a place to each of the pool's ", pool->size(), " n-grams");
  std::vector<float> weights = op.reals("weights").value_or(std::vector<float>{});
  require(weights.empty() || weights.size() == places.size(), "attribute 'weights' must have ", places.size(),
          " entries");
  if (weights.empty() || mode == "TF") weights.assign(places.size(), 1);
  Shape shape = input.shape;
  const Index width = shape.back() = std::ranges::max(places) + 1;
  op.set_output(DataType::float32, shape);
  if (op.shapes_only()) return {};

  const Source<std::int64_t> source(op, 0);
  const Scratch<double> scratch(op, width);
  return [=, counts_repeats = mode != "IDF", length = input.shape.back(),
          rows = op.output().count() / width](const RunContext& run) {
    const std::int64_t* x = source.read(run);
    double* totals = scratch.data(run);
    const auto count = [&](Index gram) {
      const auto index = static_cast<std::size_t>(gram);
      totals[places[index]] = (counts_repeats ? totals[places[index]] : 0) + weights[index];
    };
    for (Index row = 0; row < rows; ++row) {
      std::fill_n(totals, width, 0.0);
      for (Index step = 1; step <= std::min(skips + 1, length); ++step) {
        // A single token is the same whatever is skipped, and counts once.
        const Index least = step == 1 ? shortest : std::max<Index>(shortest, 2);
        for (Index at = 0; at < length; ++at) {
          pool->match(x + row * length + at, step,
                      {least, std::min(longest, ceil_div(length - at, step)) + 1}, count);
        }
      }
      narrow<double>({totals, static_cast<std::size_t>(width)}, DataType::float32,
                     element_at(run.outputs[0], row * width, sizeof(float)), 1);
    }
  };
}

}  // namespace tilefold::ops
