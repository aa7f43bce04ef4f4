// Where reuse joins a program. With reuse off, neither of these objects exists.
#pragma once

#include <memory>
#include <vector>

#include <tilefold/options.hpp>

#include "ops/context.hpp"

namespace tilefold {

struct Program;

/// One session's memory of its earlier runs.
class ReuseState {
 public:
  virtual ~ReuseState() = default;

  /// Stands in for the kernel of a layer.
  virtual void run(std::size_t layer, const RunContext& context) = 0;
  virtual void reset() = 0;
  [[nodiscard]] virtual LayerReuse statistics(std::size_t layer) const = 0;
  [[nodiscard]] virtual FrameReuse frame_statistics() const { return {}; }
  [[nodiscard]] virtual bool unchanged() const { return false; }
};

/// Which layers take part, and how. Immutable.
class ReusePlan {
 public:
  virtual ~ReusePlan() = default;

  /// `program` holds this plan, and must outlive the state.
  [[nodiscard]] virtual std::unique_ptr<ReuseState> new_state(const Program& program) const = 0;
  /// Whether it chooses this layer's regions. The other layers are free to form groups.
  [[nodiscard]] virtual bool takes_over(std::size_t layer) const = 0;

  std::size_t bytes = 0;  ///< the most that a state takes beside the arena
};

/// For a program whose layers are prepared. It may pin roots, and ask for more scratch. Null if reuse is off.
std::shared_ptr<const ReusePlan> plan_reuse(Program& program, std::size_t most_bytes);

/// An entry for each layer, with a value for a convolution that may approximate.
using LayerTolerances = std::vector<std::optional<float>>;
std::shared_ptr<const ReusePlan> plan_frames(Program& program, const LayerTolerances& tolerances,
                                             std::size_t most_bytes);
std::shared_ptr<const ReusePlan> plan_clustering(Program& program, const LayerTolerances& tolerances,
                                                 std::size_t most_bytes);

}  // namespace tilefold
