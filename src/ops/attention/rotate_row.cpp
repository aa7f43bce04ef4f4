#include "ops/attention/rotate_row.hpp"

namespace tilefold {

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

template void rotate_row(const float*, const float*, Index, bool, float*);
template void rotate_row(const double*, const double*, Index, bool, double*);

}  // namespace tilefold
