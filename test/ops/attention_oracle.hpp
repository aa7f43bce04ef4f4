// Attention by its definition, in double precision, and the arrays that its tests are written with.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <tuple>

#include "support/builder.hpp"

namespace tilefold::test::transformer {

using Row = std::vector<double>;
inline constexpr double hidden = -std::numeric_limits<double>::infinity();

inline Tensor int32s(const Shape& shape, const std::vector<std::int32_t>& values) {
  return Tensor::own(shape, values);
}

inline Tensor floats_from(const Shape& shape, const Row& values) {
  return floats(shape, {values.begin(), values.end()});
}

/// `count` floats, from element `first` on.
inline Row row_at(const Tensor& tensor, Index first, Index count) {
  const float* values = tensor.values<float>().data() + first;
  return {values, values + count};
}

inline void extend(Row& all, const Row& more) { all.insert(all.end(), more.begin(), more.end()); }

inline Row plus(Row a, const Row& b) {
  std::ranges::transform(a, b, a.begin(), std::plus());
  return a;
}

struct Attended {
  Row scores;
  Row weights;
  Row output;
};

/// One query. `adjust` takes a key's number and its product with the query, and gives its score.
inline Attended attend(const Row& query, const std::vector<Row>& keys, const std::vector<Row>& values,
                       const std::function<double(Index, double)>& adjust, double sink = hidden) {
  Attended result{{}, {}, Row(values[0].size())};
  double largest = sink;
  for (const Row& key : keys) {
    result.scores.push_back(
        adjust(std::ssize(result.scores), std::inner_product(key.begin(), key.end(), query.begin(), 0.0)));
    largest = std::max(largest, result.scores.back());
  }
  if (largest == hidden) largest = 0;
  double total = std::exp(sink - largest);
  for (const double score : result.scores) total += std::exp(score - largest);
  for (std::size_t key = 0; key < keys.size(); ++key) {
    result.weights.push_back(total > 0 ? std::exp(result.scores[key] - largest) / total : 0);
    for (std::size_t i = 0; i < result.output.size(); ++i)
      result.output[i] += result.weights[key] * values[key][i];
  }
  return result;
}

/// Turns the first pairs of a row, by one row of each table.
inline Row rotated(Row x, const Tensor& cos, const Tensor& sin, Index position, bool interleaved) {
  const Index pairs = cos.shape()[1];
  const Row c = row_at(cos, position * pairs, pairs), s = row_at(sin, position * pairs, pairs);
  for (Index i = 0; i < pairs; ++i) {
    double& u = x[interleaved ? 2 * i : i];
    double& v = x[interleaved ? 2 * i + 1 : pairs + i];
    std::tie(u, v) = std::pair(u * c[i] - v * s[i], v * c[i] + u * s[i]);
  }
  return x;
}

}  // namespace tilefold::test::transformer
