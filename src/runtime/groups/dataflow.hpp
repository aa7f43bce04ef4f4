#pragma once

#include "runtime/program.hpp"

namespace tilefold {

/// Which of a program's layers can be stages, and which roots can lie in row buffers.
struct Dataflow {
  struct Root {
    /// The first and last layers that use it; past the last layer if it must outlive them.
    std::size_t first = Links::no_node;
    std::size_t last = 0;
    Index bytes = 0;  ///< in the arena
    /// Of each image. 0 if the root cannot lie in a row buffer.
    Index height = 0;
    Index row_bytes = 0;
  };

  struct Stage {
    Index images = 0;  ///< 0 if the layer cannot be a stage
    Index height = 0;
    Index band_unit = 1;
    ValueId root = no_value;  ///< of the output
    Index row_bytes = 0;
    double cycles = 0;
    Index weight_bytes = 0;
    bool is_first = false;  ///< in any group that holds it
    /// The root of each input, with its footprint along y if it has one.
    std::vector<std::pair<ValueId, const AxisFootprint*>> reads{};
  };

  /// `steps` has one for each layer. The program must outlive this.
  Dataflow(const Program& program, std::span<const Step> steps);

  std::vector<Root> roots;    ///< by `ValueId`
  std::vector<Stage> stages;  ///< by layer
  /// For each layer, the arena's bytes that are live while it runs alone, and those whose life ends with it.
  std::vector<Index> live_bytes;
  std::vector<Index> ending_bytes;
};

}  // namespace tilefold
