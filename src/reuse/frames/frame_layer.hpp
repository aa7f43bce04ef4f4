// One layer's part in the frame cache: it turns changes of the input into the output pixels to compute.
#pragma once

#include <optional>

#include <tilefold/options.hpp>

#include "reuse/frames/input_cache.hpp"

namespace tilefold {

struct FramePlan {
  /// What a convolution needs to keep a copy of its input, and to pass over small changes.
  struct Comparison {
    const KernelTable* kernels;
    ConvProblem problem;
    float tolerance;
    bool adaptive;
  };

  Tiling tiling;
  double cycles = 0;  ///< of the whole layer
  /// Without one, the layer recomputes whatever a change reaches, and so adds no error.
  std::optional<Comparison> comparison{};

  /// Those that a `FrameLayer` must be lent.
  [[nodiscard]] std::size_t cache_bytes() const;
  /// All that it needs.
  [[nodiscard]] std::size_t bytes() const;
};

/// The layer's output must keep its contents between runs. Each run calls `begin`, adds to the two masks,
/// calls `decide`, and then computes the `wanted` pixels.
class FrameLayer {
 public:
  FrameLayer(const FramePlan& plan, float* cache_memory);

  void begin();
  /// Pixels of the input that may differ from the last run's.
  Mask& changed() { return changed_; }
  /// Pixels of the output that must be computed anyway, as where a residual has changed.
  Mask& forced() { return forced_; }
  /// Returns the input to compute from: the one given, or the cache's copy.
  const float* decide(const float* input, const Workers& workers);
  [[nodiscard]] const Mask& wanted() const { return wanted_; }

  [[nodiscard]] const LayerReuse& statistics() const { return statistics_; }
  void reset();

 private:
  enum class Phase : std::uint8_t { empty, comparing, aside };

  const float* compare(InputCache& cache, const float* input, const Workers& workers);
  void watch(InputCache& cache, const float* input, const Workers& workers);
  void start_comparing(InputCache& cache, const float* input, const Workers& workers);
  void mark_tiles();
  [[nodiscard]] double break_even(const InputCache& cache) const;

  FramePlan plan_;
  std::optional<InputCache> cache_;
  Mask changed_;
  Mask forced_;
  Mask line_;
  Mask tiles_;
  Mask wanted_;

  Phase phase_ = Phase::empty;
  /// Runs in a row that speak for the other phase.
  int streak_ = 0;
  /// How long a streak ends the phase aside. It grows while returns prove to be mistakes.
  int patience_ = 1;
  int runs_comparing_ = 0;
  LayerReuse statistics_;
};

}  // namespace tilefold
