#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "conv/convolution.hpp"
#include "core/memory_account.hpp"
#include "reuse/mask.hpp"

namespace tilefold {

/// Locality-sensitive hashing of each tile's input. The random projections are themselves a convolution, with
/// one output pixel for each tile, and so they run on the tuned kernels.
class Hasher {
 public:
  /// One session's room for the projections.
  struct Scratch {
    explicit Scratch(const Hasher& hasher);

    Buffer projections;
    ChargedVector<std::uint8_t> wanted;
  };

  /// `problem` has the channels that are hashed together. Only every so many pixels of a tile are read, if
  /// that is needed to stay near `cycles_per_tile`.
  Hasher(const KernelTable& kernels, const ConvProblem& problem, const Tiling& tiling, int bits,
         double cycles_per_tile);

  [[nodiscard]] std::size_t workspace_bytes() const { return projection_->workspace_bytes(); }
  [[nodiscard]] std::size_t scratch_bytes() const;
  [[nodiscard]] double cycles() const;

  /// Sets `pixels` to the inputs that `hash` reads for these tiles.
  void mark_samples(std::span<const std::int32_t> tiles, Mask& pixels) const;

  /// A `step` for `hash` under which tiles mostly agree if their elements differ by about `distance`.
  [[nodiscard]] float step_for(float distance) const;

  /// Each bit is the parity of a projection, counted in `step`s; or, if that is 0, the projection's sign.
  /// Signs are the published form, but cannot tell a tile from a multiple of it.
  /// Sets the keys of `tiles` alone.
  void hash(const float* input, float step, std::span<const std::int32_t> tiles, Scratch& scratch,
            std::span<std::uint32_t> keys, const Workers& workers) const;

 private:
  [[nodiscard]] Index pixel_of(Index tile) const;

  Tiling tiling_;
  ConvShape shape_;
  std::unique_ptr<Convolution> projection_;
};

}  // namespace tilefold
