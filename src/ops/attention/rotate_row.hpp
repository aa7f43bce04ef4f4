#pragma once

#include <tilefold/types.hpp>

namespace tilefold {

/// Turns each pair (u, v) of a row into (u cos - v sin, v cos + u sin). A pair is two neighbours if it is
/// `interleaved`, and otherwise a feature of each half.
template <class T>
void rotate_row(const T* cos, const T* sin, Index pairs, bool interleaved, T* row);

}  // namespace tilefold
