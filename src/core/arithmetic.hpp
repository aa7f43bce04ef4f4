// Arithmetic on sizes.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>

#include <tilefold/types.hpp>

namespace tilefold {

/// The largest count of elements or bytes: above any real use, and low enough that a few such counts can be
/// added, or one turned into bytes, without overflow.
inline constexpr Index max_size = Index{1} << (sizeof(Index) == 8 ? 40 : 29);

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

/// The size, a multiple of `unit`, that cuts `total` into the fewest equal blocks of at most about `limit`.
constexpr Index even_block(Index total, Index limit, Index unit = 1) {
  const Index units = total > 0 ? ceil_div(total, unit) : 1;
  const Index most = limit > unit ? limit / unit : 1;
  return ceil_div(units, ceil_div(units, most)) * unit;
}

/// The product of sizes. Throws if one is negative, or if those that are not zero multiply past `max_size`.
Index checked_product(std::span<const Index> sizes);
inline Index checked_product(std::initializer_list<Index> sizes) {
  return checked_product(std::span(sizes.begin(), sizes.size()));
}

struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr Range shifted(Index offset) const { return {begin + offset, end + offset}; }
  [[nodiscard]] constexpr Range scaled(Index factor) const { return {begin * factor, end * factor}; }
  /// The part within 0..limit.
  [[nodiscard]] constexpr Range clamped(Index limit) const {
    return {std::clamp<Index>(begin, 0, limit), std::clamp<Index>(end, 0, limit)};
  }
  /// The blocks of this size that it touches.
  [[nodiscard]] constexpr Range blocks(Index block) const { return {begin / block, ceil_div(end, block)}; }

  friend constexpr bool operator==(const Range&, const Range&) = default;
};

/// The smallest range that holds both. An empty one counts for nothing.
constexpr Range hull(Range a, Range b) {
  if (a.size() <= 0) return b;
  return b.size() <= 0 ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// One of `parts` nearly equal shares of 0..total, which begin on multiples of `unit`.
constexpr Range share_of(Index total, Index parts, Index part, Index unit = 1) {
  const Index units = ceil_div(total, unit);
  const auto start = [&](Index index) {
    const Index position = (units / parts * index + units % parts * index / parts) * unit;
    return position < total ? position : total;
  };
  return {start(part), start(part + 1)};
}

/// Calls `visit(block)` on consecutive blocks of `range`; the last may be shorter than `size`.
template <class Visit>
void for_each_block(Range range, Index size, const Visit& visit) {
  for (Index begin = range.begin; begin < range.end; begin += size) {
    visit(Range{begin, range.end - begin > size ? begin + size : range.end});
  }
}

}  // namespace tilefold
