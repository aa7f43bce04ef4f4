// Sets of pixels and of tiles, and how the one leads to the other.
#pragma once

#include <cstdint>

#include "conv/tiling.hpp"
#include "core/memory_account.hpp"

namespace tilefold {

/// One byte, 0 or 1, for each pixel or tile.
class Mask {
 public:
  explicit Mask(Index size = 0) : marks_(static_cast<std::size_t>(size + slack)), size_(size) {}

  [[nodiscard]] Index size() const { return size_; }
  /// These two know only of `fill` and `recount`; marks that were edited one by one make both false.
  [[nodiscard]] bool none() const { return state_ == State::none; }
  [[nodiscard]] bool all() const { return state_ == State::all; }
  [[nodiscard]] const std::uint8_t* marks() const { return marks_.data(); }
  [[nodiscard]] Index count() const;
  /// Counts, and brings `none` and `all` up to date.
  Index recount();

  void fill(bool marked);
  /// Takes the union with a mask of the same size.
  void add(const Mask& other);
  std::uint8_t* edit() {
    state_ = State::mixed;
    return marks_.data();
  }

 private:
  enum class State : std::uint8_t { none, mixed, all };
  /// Lets loops read whole words past the end.
  static constexpr Index slack = 32;

  ChargedVector<std::uint8_t> marks_;
  Index size_;
  State state_ = State::none;
};

/// Adds to `tiles` those that read any of `pixels`. `line` is scratch, as long as a row of the input.
void mark_readers(const Tiling& tiling, const Mask& pixels, Mask& line, Mask& tiles);

/// Sets `pixels` to the outputs of `tiles`.
void mark_outputs(const Tiling& tiling, const Mask& tiles, Mask& pixels);

/// Adds to `pixels` the inputs of `tiles`.
void mark_inputs(const Tiling& tiling, const Mask& tiles, Mask& pixels);

/// Sets `pixels` to inputs that no tile reads, other than those in `tiles`.
void mark_private_inputs(const Tiling& tiling, const Mask& tiles, Mask& pixels);

}  // namespace tilefold
