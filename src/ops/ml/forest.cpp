#include "ops/ml/forest.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace tilefold::ops::ml {

void Forest::make_keys(std::span<const double> sample, Key* keys) const {
  *keys++ = lowest_key;
  for (const Column& column : std::span(columns_).subspan(1)) {
    *keys++ = key_of(sample[column.feature], column.if_missing);
  }
}

void Forest::find_leaves(Range trees, const Key* keys, Index samples, std::uint32_t* leaves) const {
  // Each step of a walk waits for two loads, so several walks advance together.
  constexpr Index lanes = 8;
  const Node* nodes = nodes_.data();
  const Index stride = columns();
  Index tree = trees.begin;
  Index sample = 0;
  for (Index left = trees.size() * samples; left > 0; left -= lanes) {
    std::uint32_t at[lanes];
    const Key* own_keys[lanes];
    for (Index lane = 0; lane < lanes; ++lane) {
      at[lane] = roots_[std::min(tree, trees.end - 1)];  // spare lanes walk the last tree again
      own_keys[lane] = keys + sample * stride;
      if (++sample < samples) continue;
      sample = 0;
      ++tree;
    }
    for (std::uint32_t columns_read = 1; columns_read != 0;) {
      columns_read = 0;
      for (Index lane = 0; lane < lanes; ++lane) {
        const Node& node = nodes[at[lane]];
        at[lane] = node.next + static_cast<std::uint32_t>(own_keys[lane][node.column] >= node.threshold);
        columns_read |= node.column;
      }
    }
    for (Index lane = 0; lane < lanes; ++lane) {
      if (lane < left) *leaves++ = at[lane];
    }
  }
}

double Forest::empty_score() const {
  const bool is_extreme = aggregate_ == Aggregate::min || aggregate_ == Aggregate::max;
  return is_extreme ? std::numeric_limits<double>::quiet_NaN() : 0;
}

template <class Combine>
void Forest::combine_votes(const std::uint32_t* leaves, Index trees, Index samples, double* scores,
                           Index stride, const Combine& combine) const {
  for (Index tree = 0; tree < trees; ++tree) {
    for (Index sample = 0; sample < samples; ++sample) {
      const Key bounds = nodes_[*leaves++].threshold;
      for (auto i = static_cast<std::uint32_t>(bounds >> 32); i < static_cast<std::uint32_t>(bounds); ++i) {
        double& score = scores[sample * stride + votes_[i].target];
        score = combine(score, votes_[i].weight);
      }
    }
  }
}

void Forest::count_votes(const std::uint32_t* leaves, Index trees, Index samples, double* scores,
                         Index stride) const {
  if (empty_score() == 0) return combine_votes(leaves, trees, samples, scores, stride, std::plus<>());
  combine_votes(leaves, trees, samples, scores, stride, [this](double score, double weight) {
    return aggregate_ == Aggregate::min ? std::fmin(score, weight) : std::fmax(score, weight);
  });
}

double Forest::finished(double score) const {
  if (aggregate_ == Aggregate::sum) return score;
  if (aggregate_ == Aggregate::average) return score / static_cast<double>(std::max<Index>(trees(), 1));
  return std::isnan(score) ? 0 : score;  // the target had no vote
}

}  // namespace tilefold::ops::ml
