#include "ops/engines/ordering.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/engines/convert.hpp"

namespace tilefold {

void read_keys(DataType type, const std::byte* first, Index stride, std::span<Key> keys) {
  if (type == DataType::float32) {
    const auto* x = reinterpret_cast<const float*>(first);
    for (Index i = 0; Key & key : keys) key = key_of(x[i++ * stride]);
  } else if (is_floating(type)) {
    std::array<double, 64> numbers;
    for (std::size_t done = 0; done < keys.size(); done += numbers.size()) {
      const std::span row(numbers.data(), std::min(numbers.size(), keys.size() - done));
      widen(type, element_at(first, static_cast<Index>(done) * stride, size_of(type)), stride, row);
      for (std::size_t i = 0; i < row.size(); ++i) keys[done + i] = key_of(row[i]);
    }
  } else {
    widen(type, first, stride, keys);
    for (Key& key : keys) key ^= type == DataType::uint64 ? 0 : Key{1} << 63;
  }
}

/// A radix sort, which has no branch to mispredict, on the bytes in which keys differ.
void sort_ranked(Ranked* items, Index count, Ranked* spare) {
  if (count <= few_ranked) {
    for (Index i = 1; i < count; ++i) insert_sorted(items, i, items[i]);
    return;
  }
  Key differences = 0;
  for (Index i = 0; i < count; ++i) differences |= items[i].key ^ items[0].key;
  Ranked* from = items;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differences >> shift & 0xff) == 0) continue;
    const auto digit = [shift](const Ranked& item) {
      return static_cast<std::size_t>(item.key >> shift & 0xff);
    };
    std::array<Index, 256> starts{};
    for (Index i = 0; i < count; ++i) ++starts[digit(from[i])];
    for (Index total = 0; Index & start : starts) total += std::exchange(start, total);
    for (Index i = 0; i < count; ++i) spare[starts[digit(from[i])]++] = from[i];
    std::swap(from, spare);
  }
  if (from != items) std::copy_n(from, count, items);
}

}  // namespace tilefold
