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

  /// Makes one run. It calls `pass(sparse)` for each pass over the steps that it needs, which may be none.
  /// `roots` has the address of each value's root, and it may point those of inputs at its own copies.
  virtual void run(std::span<std::byte*> /*roots*/, const Workers& /*workers*/,
                   FunctionRef<void(bool)> pass) {
    pass(false);
  }
  /// Comes before each step. False if none of these layers has work to do.
  virtual bool prepare(Range /*layers*/) { return true; }
  /// Stands in for the kernel of a layer. The lanes of a group call it at the same time.
  virtual void run_layer(std::size_t layer, const RunContext& context) = 0;
  /// For a pass over the usual steps that is made outside `run`.
  virtual void step_aside() {}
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
  /// Whether the layer must be a step of its own.
  [[nodiscard]] virtual bool takes_over(std::size_t /*layer*/) const { return false; }
  /// Readies the program for planning its sparse steps: pins the roots that are kept, and sets
  /// `Layer::begins_step`. False if it has no such steps.
  virtual bool ask_for_sparse_steps(Program& /*program*/) const { return false; }

  std::size_t bytes = 0;  ///< the most that a state takes beside the arena
};

/// For a program whose layers are prepared. It may ask for more scratch. Null if reuse is off.
std::shared_ptr<const ReusePlan> plan_reuse(Program& program, std::size_t most_bytes);

/// An entry for each layer, with a value for a convolution that may approximate.
using LayerTolerances = std::vector<std::optional<float>>;
std::shared_ptr<const ReusePlan> plan_frames(Program& program, const LayerTolerances& tolerances,
                                             std::size_t most_bytes);
std::shared_ptr<const ReusePlan> plan_clustering(Program& program, const LayerTolerances& tolerances,
                                                 std::size_t most_bytes);

}  // namespace tilefold
