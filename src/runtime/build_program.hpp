// Turns a graph into a program: the passes, the kernels, the bodies, the steps and the arena.
#pragma once

#include <optional>

#include "ops/environment.hpp"
#include "runtime/program.hpp"

namespace tilefold {

/// All that a program is built from.
struct Recipe {
  const std::shared_ptr<const LoadedModel>& model;
  const std::string& name;
  const Options& options;
  std::shared_ptr<const ConvChoices> choices;
  /// Gives the graph with its shapes. It may be called more than once.
  FunctionRef<Graph(Environment&)> shaped_graph;
  WeightCache& cache;
  /// As `ConvPlanner::prefer_packed_forms`.
  bool prefers_packed = true;
  /// Null for those that the options ask for.
  const KernelTable* kernels = nullptr;
  bool starts_sessions = false;  ///< whether its sessions have yet to allocate their state
};

/// What a program gives up to fit a memory limit.
struct Economy {
  /// The bytes that faster convolutions and reuse may take. Nothing stands for any number.
  std::optional<std::size_t> room{};
  bool least_arena = false;
  /// Leaves each body until a run needs it, as one may never.
  bool defers_bodies = false;
};

Options options_for_bodies(Options outer);

/// With a `tally`, which packs nothing, the program can only be measured. Throws an `Error` that has its
/// name.
Program build_program(const Recipe& recipe, const Economy& economy = {}, WeightCache* tally = nullptr);

}  // namespace tilefold
