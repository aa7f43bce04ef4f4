// Decision trees in a form that is walked without branching.
//
// Every kind of test becomes one or more comparisons of a key with a threshold. A sample's keys are made once
// for all the trees, and lie in *columns*. A feature has up to two: in one a missing value is below every
// number, and in the other above. So a node sends missing values either way by its choice of column.
#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "ops/ml/keys.hpp"

namespace tilefold::ops::ml {

/// In the order of TreeEnsemble's codes.
enum class Aggregate : std::uint8_t { average, sum, min, max };

/// What a leaf gives to one target.
struct Vote {
  Index target;
  double weight;
};

class Forest {
 public:
  [[nodiscard]] Index trees() const { return std::ssize(roots_); }
  [[nodiscard]] Index columns() const { return std::ssize(columns_); }
  /// How many an input must have.
  [[nodiscard]] Index features() const { return features_; }

  /// Writes a key for each column.
  void make_keys(std::span<const double> sample, Key* keys) const;

  /// Finds the leaf of each sample, in one tree after another.
  void find_leaves(Range trees, const Key* keys, Index samples, std::uint32_t* leaves) const;

  /// Each sample has `stride` scores, which begin as `empty_score`. They take the votes of `trees` trees'
  /// leaves in order, and are finished once they have all.
  [[nodiscard]] double empty_score() const;
  void count_votes(const std::uint32_t* leaves, Index trees, Index samples, double* scores,
                   Index stride) const;
  [[nodiscard]] double finished(double score) const;

 private:
  friend class ForestBuilder;

  /// Leads to node `next` if the key is below the threshold, and otherwise to the node after that.
  ///
  /// A leaf leads to itself, so that walks of unequal depth can advance in step. It reads column 0, whose key
  /// is below every threshold. That frees its threshold to hold the begin and end of its votes, in 32 bits
  /// each.
  struct Node {
    Key threshold;
    std::uint32_t column;
    std::uint32_t next;
  };

  struct Column {
    Index feature;
    Key if_missing;
  };

  template <class Combine>
  void combine_votes(const std::uint32_t* leaves, Index trees, Index samples, double* scores, Index stride,
                     const Combine& combine) const;

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> roots_;
  std::vector<Column> columns_{{}};
  std::vector<Vote> votes_;
  Index features_ = 0;
  Aggregate aggregate_ = Aggregate::sum;
};

}  // namespace tilefold::ops::ml
