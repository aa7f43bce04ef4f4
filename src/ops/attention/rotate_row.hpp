#pragma once

#include <tilefold/types.hpp>

namespace tilefold {

/// Turns each pair (u, v) of a row into (u cos - v sin, v cos + u sin). A pair is two neighbours if it is
/// `interleaved`, and otherwise a feature of each half.
template <class T>
void rotate_row(const T* cos, const T* sin, Index pairs, bool interleaved, T* row) {
  const auto turn = [&](Index pair, T& first, T& second) {
    const T u = first, v = second, c = cos[pair], s = sin[pair];
    first = u * c - v * s;
    second = v * c + u * s;
  };
  if (interleaved) {
    for (Index i = 0; i < pairs; ++i) turn(i, row[2 * i], row[2 * i + 1]);
  } else {
    for (Index i = 0; i < pairs; ++i) turn(i, row[i], row[pairs + i]);
  }
}

}  // namespace tilefold
