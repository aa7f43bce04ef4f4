#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "core/memory_account.hpp"

namespace tilefold {

/// Spreads a key over 0..size, for a size below 2^32.
inline Index bucket_of(std::uint64_t key, Index size) {
  const std::uint64_t mixed = (key ^ key >> 29) * 0x9e37'79b9'7f4a'7c15 >> 32;
  return static_cast<Index>(mixed * static_cast<std::uint64_t>(size) >> 32);
}

/// Tiles from earlier runs, each with its input and its result. A key has one slot, and evicts what is there.
class TileStore {
 public:
  TileStore(Index slots, Index patch_size, Index result_size)
      : slots_(static_cast<std::size_t>(slots)),
        patch_size_(patch_size),
        slot_size_(patch_size + result_size),
        floats_(checked_product({slots, slot_size_}) * sizeof(float)) {}

  void begin_run() { ++run_; }
  void clear() { std::ranges::fill(slots_, Slot{}); }

  [[nodiscard]] bool holds(std::uint64_t key) const {
    return !slots_.empty() && slots_[index_of(key)].last_run != 0 && slots_[index_of(key)].key == key;
  }
  /// Keeps the key's slot from being taken in this run.
  void use(std::uint64_t key) { slots_[index_of(key)].last_run = run_; }
  /// Takes the key's slot, unless this run has used it. The caller then fills it.
  bool claim(std::uint64_t key) {
    if (slots_.empty() || slots_[index_of(key)].last_run == run_) return false;
    slots_[index_of(key)] = {key, run_};
    return true;
  }

  [[nodiscard]] float* patch(std::uint64_t key) const {
    return floats_.data<float>() + index_of(key) * slot_size_;
  }
  [[nodiscard]] float* result(std::uint64_t key) const { return patch(key) + patch_size_; }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::uint64_t last_run = 0;  ///< 0 while empty
  };

  [[nodiscard]] Index index_of(std::uint64_t key) const { return bucket_of(key, std::ssize(slots_)); }

  ChargedVector<Slot> slots_;
  Index patch_size_;
  Index slot_size_;
  Buffer floats_;
  std::uint64_t run_ = 0;
};

}  // namespace tilefold
