#pragma once

#include <algorithm>

#include "ops/engines/staging.hpp"

namespace tilefold::ops {

/// Elements of any type become integers in the same order, so that there is one sort.
using Key = std::uint64_t;
void read_keys(DataType type, const std::byte* first, Index stride, std::span<Key> keys);

/// Reads lines of input 0 as keys, into a worker's scratch memory.
class KeyReader {
 public:
  KeyReader(OpContext& op, Index size, Index stride)
      : type_(op.input(0).type), width_(size_of(type_)), size_(size), stride_(stride), keys_(op, size) {}

  [[nodiscard]] std::span<Key> read(const RunContext& run, Index offset, int worker) const {
    const std::span keys(keys_.data(run, worker), static_cast<std::size_t>(size_));
    read_keys(type_, element_at(run.inputs[0], offset, width_), stride_, keys);
    return keys;
  }
  [[nodiscard]] double cycles() const { return 4 * static_cast<double>(size_); }

 private:
  DataType type_;
  std::size_t width_;
  Index size_;
  Index stride_;
  Scratch<Key> keys_;
};

inline Index position_of_largest(std::span<const Key> keys, bool prefer_last) {
  Index best = 0;
  Key largest = 0;
  for (Index i = 0; const Key key : keys) {
    if (prefer_last ? key >= largest : key > largest) best = i;
    largest = std::max(largest, key);
    ++i;
  }
  return best;
}

}  // namespace tilefold::ops
