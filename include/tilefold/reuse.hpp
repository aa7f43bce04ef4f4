// Reuse: trading some accuracy for speed, by skipping unchanged or similar pixels. See docs/reuse.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tilefold/export.h>
#include <tilefold/result.hpp>
#include <tilefold/types.hpp>

namespace tilefold {

enum class ReuseMode : std::uint8_t {
  off,
  frames,   ///< recompute only the tiles whose input has moved since earlier runs of the session
  cluster,  ///< compute one of each group of similar tiles
};

/// Where clustering looks for similar tiles.
enum class ClusterScope : std::uint8_t {
  picture,
  batch,
  runs,  ///< in the batch, and in a bounded store of tiles from the session's earlier runs
};

struct ReuseOptions {
  ReuseMode mode = ReuseMode::off;
  /// How far a pixel may lie from the one that stands in for it: the RMS of their difference over channels,
  /// relative to the RMS of the layer's input. By default, 0.02 for frames and 0.001 for clustering.
  std::optional<float> tolerance{};
  /// Empty, or one entry for each float convolution of the plan at depth 0, which replaces `tolerance`. A
  /// layer whose entry has no value makes no approximation of its own.
  std::vector<std::optional<float>> layer_tolerances{};
  /// The most bytes that a session may hold for reuse. Layers that do not fit run exactly.
  std::size_t memory_limit = std::size_t{1} << 30;
  /// Whether a layer steps aside while its counts predict no gain.
  bool adaptive = true;

  // For clustering only.
  int hash_bits = 16;  ///< 1 to 32
  /// Input channels that are clustered together; 0 means all.
  Index granularity = 0;
  ClusterScope scope = ClusterScope::batch;
  /// False gives the published form, whose error has no bound: tiles with the same signs of their projections
  /// are replaced by their mean. Only `Conv2d` accepts it.
  bool verified = true;

  // For frames only.
  /// Whether a gate at the input holds back the changes that a camera's noise explains. By default it does,
  /// unless every tolerance is 0.
  std::optional<bool> noise_gate{};
  /// That noise's standard deviation, in the units of the model's input. By default the gate estimates it.
  std::optional<float> noise{};
  /// For 8-bit convolutions. By default it is `tolerance`, or 0 beside `layer_tolerances`.
  std::optional<float> integer_tolerance{};
};

/// What the frame cache has done with the inputs since its session began or was reset.
struct FrameReuse {
  std::uint64_t runs = 0;
  std::uint64_t runs_unchanged = 0;  ///< those that returned the last outputs, and computed nothing
  std::uint64_t runs_aside = 0;      ///< those that ran exactly, as too much was moving
  std::size_t bytes = 0;             ///< all that the cache holds
  /// The noise's standard deviation in the first picture, as given or estimated. 0 without the gate.
  float noise = 0;
};

/// What reuse has done in one layer since its session began or was reset.
struct LayerReuse {
  std::uint64_t runs = 0;        ///< 0 for a layer that takes no part
  std::uint64_t runs_aside = 0;  ///< those in which it did not look for similar tiles
  std::uint64_t tiles = 0;       ///< over all runs
  std::uint64_t hits = 0;        ///< those of them that were not computed
  std::size_t bytes = 0;         ///< held for reuse
  double saved_cycles = 0;       ///< the cost model's estimate, net of overheads; it may be negative

  [[nodiscard]] double share_computed() const {
    return tiles == 0 ? 1 : 1 - static_cast<double>(hits) / static_cast<double>(tiles);
  }
};

/// Reads and writes the file that `tilefold calibrate` makes.
TILEFOLD_API Result<ReuseOptions> load_reuse_options(const std::string& path);
TILEFOLD_API Result<> save_reuse_options(const std::string& path, const ReuseOptions& options);

}  // namespace tilefold
