#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "conv/tuning_file.hpp"
#include "gemm/backend.hpp"
#include "graph/nesting.hpp"
#include "ops/invoke.hpp"
#include "runtime/arena.hpp"
#include "runtime/loaded_model.hpp"
#include "runtime/reuse/reuse.hpp"

namespace tilefold {

/// How many plans, for different shapes, a session keeps of its model and of each nested graph.
inline constexpr std::size_t most_plans = 4;

struct Group;
struct Program;
struct SteadyShapes;

/// The shape of each input, or nothing where it is left open.
using InputShapes = std::vector<std::optional<Shape>>;

/// A body of an If, Loop or Scan, planned for the shapes that it is first given.
struct PlannedBody {
  Body body;
  std::shared_ptr<Program> program;
  std::size_t position = 0;  ///< of its first layer, as `Layer::position`
};

/// A node that has work to do. A deferred one has no kernel.
struct Layer : Prepared {
  std::size_t node = 0;
  /// In the program's list of layers, where those of its bodies follow each.
  std::size_t position = 0;
  std::vector<PlannedBody> bodies{};
  /// False if a run has to prepare it, plan a body, or find room for an output.
  bool is_planned = true;
  bool begins_step = false;  ///< whether no group may hold both it and the layer before
};

/// What a run does next: one layer, or a depth-first group of consecutive ones.
struct Step {
  Range layers;
  /// The roots that it reads or writes whole, with a group's buffers.
  std::vector<ValueId> roots{};
  std::shared_ptr<const Group> group{};
};

/// The steps of the frame cache's runs, which compute only some pixels. Their arena also holds the values
/// that it keeps.
struct SparseSteps {
  std::vector<Step> steps;
  ArenaLayout arena;
};

/// The bytes that a session of a program takes, with those of its bodies.
struct SessionBytes {
  std::size_t arena = 0;
  std::size_t workspace = 0;
  std::size_t reuse = 0;
  std::size_t state = 0;  ///< 0 in a session's later plans, which find it in use

  [[nodiscard]] std::size_t total() const { return arena + workspace + reuse + state; }
};

/// What a model's first plan has found out about its key-value caches. See state/planning.hpp.
struct InPlaceCaches {
  /// That of each layer which has a cache. Empty if they do not lie in place.
  std::vector<Index> windows;
  /// Whether the model counts its positions from the caches' length, and is given the store's position
  /// instead.
  bool counts_positions = false;
};

/// All the decisions of a plan. Immutable once made.
struct Program {
  std::shared_ptr<const LoadedModel> model;
  Options options;
  Backend backend;
  /// Those that it started from, which it may share with other programs, and those for its own layers.
  std::shared_ptr<const ConvChoices> inherited_choices;
  ConvChoices choices;
  Graph graph;
  ArenaLayout arena;
  std::vector<Layer> layers;
  std::vector<Step> steps{};
  /// A run takes the steps from this one on together, as a program of their own, if that fits in memory. A
  /// trace takes each alone.
  std::optional<std::size_t> first_tail_step{};
  std::size_t scratch_bytes = 0;  ///< for each worker
  std::string name{};             ///< for messages
  /// A short cut for the next plan; may be null.
  std::shared_ptr<const SteadyShapes> steady{};
  std::shared_ptr<const ReusePlan> reuse{};
  /// A run takes these or `steps`, in the same memory, for which `arena.size` suffices.
  SparseSteps sparse{};
  std::size_t listed_layers = 0;  ///< with those of bodies
  SessionBytes session_bytes{};
  Precision precision = Precision::float32;    ///< as `Plan::precision`
  std::vector<PackedWeights> weight_ranges{};  ///< see `Float16Pass`
  InPlaceCaches caches{};

  [[nodiscard]] const Node& node_of(std::size_t layer) const { return graph.nodes[layers[layer].node]; }
  /// Of an entry for each listed layer: those of these layers and their bodies.
  [[nodiscard]] std::span<double> listed(Range some, std::span<double> entries) const;
  [[nodiscard]] ConvChoices all_choices() const;
  /// Whether it was planned for the shapes of these inputs, which have passed `check_inputs`.
  [[nodiscard]] bool suits(std::span<const Tensor> inputs) const;
};

/// Gives the inputs of a model's graph these shapes, and infers the rest.
Graph with_shapes(Graph graph, const InputShapes& shapes, Environment& environment);

/// Plans for the shapes in the options, with 1 on every other free axis. If the model cannot be that small,
/// those inputs are left open until a run gives their shapes.
Program compile(const std::shared_ptr<const LoadedModel>& model, const Options& options);

/// The same with another cache of packed weights, for kernels that this CPU need not have.
Program compile(const std::shared_ptr<const LoadedModel>& model, const Options& options, WeightCache& cache,
                const KernelTable* kernels);

/// Plans again for the shapes of these inputs, keeping the choices that were loaded or timed. Only a plan
/// that `may_shrink` takes smaller algorithms to fit the memory limit.
Program recompile(const Program& earlier, std::span<const Tensor> inputs, bool may_shrink = false);

/// Only what `recompile` needs of a program, which holds no memory to speak of and cannot run.
Program without_layers(const Program& program);

/// Plans a body of one of the program's nodes, for these inputs and captures.
Program compile_body(const Program& outer, const Body& body, std::span<const Tensor> arguments);

/// Plans the program's tail. `tail` gives its graph, with the shapes of the inputs.
Program compile_tail(const Program& outer, FunctionRef<Graph()> tail);

}  // namespace tilefold
