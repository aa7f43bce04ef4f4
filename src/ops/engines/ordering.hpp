// Elements of any type become integers in the same order, so that there is one sort.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include <tilefold/types.hpp>

namespace tilefold {

/// Keys compare only with those of the same type.
using Key = std::uint64_t;

/// Both zeros are equal, and NaN has the largest key of its width.
template <class Real, class Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>>
Bits key_of(Real value) {
  constexpr int last = std::numeric_limits<Bits>::digits - 1;
  const auto bits = std::bit_cast<Bits>(value + Real{0});
  const Bits flips = (0 - (bits >> last)) | Bits{1} << last;
  return (bits ^ flips) | (0 - Bits{std::isnan(value)});
}

void read_keys(DataType type, const std::byte* first, Index stride, std::span<Key> keys);

struct Ranked {
  Key key;
  Index position;
};

/// Moves the item, which belongs at `slot` or before, to its place in a sorted list: after any equal keys.
inline void insert_sorted(Ranked* list, Index slot, Ranked item) {
  for (; slot > 0 && item.key < list[slot - 1].key; --slot) list[slot] = list[slot - 1];
  list[slot] = item;
}

/// Up to this many, inserting each item is quicker than any other sort.
inline constexpr Index few_ranked = 64;

/// By rising key, with equal keys in the order that they had. `spare` has room for as many.
void sort_ranked(Ranked* items, Index count, Ranked* spare);

}  // namespace tilefold
