#pragma once

#include <algorithm>

namespace tilefold {

/// Returns the end of the copy. Use it in place of `std::ranges::copy`, which in GCC 12 calls `memmove` for
/// no const source, and so moves a tensor byte by byte unless it is compiled with -O3.
template <class Source, class Iterator>
Iterator copy_to(const Source& source, Iterator to) {
  return std::copy(source.begin(), source.end(), to);
}

}  // namespace tilefold
