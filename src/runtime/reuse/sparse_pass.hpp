#pragma once

#include "reuse/frames/kept_image.hpp"
#include "runtime/reuse/frame_plan.hpp"

namespace tilefold {

/// Takes the changes of the inputs through the layers, a group at a time.
class SparsePass {
 public:
  enum class Kind : std::uint8_t {
    first,  ///< computes everything, as nothing is kept yet
    noise,  ///< computes everything, and learns what noise does to each kept image
    changes
  };

  SparsePass(const Program& program, const FramePlan& plan);
  static std::size_t mask_bytes(const FrameNode& node);

  /// Where an input has changed. For a pass of changes, it must be set before `begin`.
  Mask& changed(std::size_t input) { return nodes_[input].changed; }
  /// `roots` is as in `ReuseState::run`.
  void begin(Kind kind, Leeway leeway, std::span<std::byte* const> roots);
  /// These two are as in `ReuseState`.
  bool prepare(Range layers);
  void run_layer(std::size_t layer, const RunContext& context);
  /// Returns the pass's estimated cost, over that of an exact run.
  double end();

  /// Counts a run of the session. An exact one took the program's usual steps.
  void count_run(bool is_exact, bool is_aside);
  [[nodiscard]] LayerReuse statistics(std::size_t layer) const;
  void reset();

 private:
  struct NodeState {
    Mask changed;  ///< pixels that may differ from what its readers have seen
    Mask wanted;   ///< pixels to compute
    Mask tiles;    ///< the same, where a tile is more than a pixel
    std::optional<KeptImage> image{};
    bool compares = false;  ///< in this pass
    /// After comparing has not paid, it rests for some passes, and twice as long each time.
    int rest = 0;
    int last_rest = 0;
    Index computed = 0;  ///< tiles, in this run
    double cycles = 0;   ///< in this run
    LayerReuse statistics{};
  };

  void begin_group();
  void end_group();
  void find_changed(std::size_t index);
  void find_wanted(std::size_t index);
  [[nodiscard]] std::byte* kept_pixels(std::size_t index) const;
  void run_staged(std::size_t layer, const RunContext& context, Band band);

  const Program& program_;
  const FramePlan& plan_;
  std::vector<NodeState> nodes_;
  Mask line_;
  std::span<std::byte* const> roots_;
  Kind kind_ = Kind::first;
  Leeway leeway_;
  std::size_t group_begin_ = 0;
  std::size_t group_end_ = 0;
  double cycles_ = 0;
  double exact_cycles_ = 0;
  double holding_cycles_ = 0;  ///< of the inputs, in each run
};

}  // namespace tilefold
