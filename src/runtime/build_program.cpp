#include "runtime/build_program.hpp"

#include <algorithm>
#include <limits>

#include "core/build.hpp"
#include "ops/bodies.hpp"
#include "passes/float16.hpp"
#include "passes/passes.hpp"
#include "runtime/groups/planner.hpp"
#include "runtime/released_weights.hpp"
#include "runtime/state/session_state.hpp"

namespace tilefold {
namespace {

class UnrunBodies final : public Bodies {
 public:
  void infer(Graph& graph, Environment& environment) const override { infer_shapes(graph, environment); }
  std::span<const Tensor> run(const Body&, std::span<const Tensor>) override { throw NeedsData(); }
  const Graph& planned(const Body&, std::span<const Tensor>) override { throw NeedsData(); }
};

void fuse(Graph& graph, Environment& environment) {
  if constexpr (has_fast_paths) find_tail(graph, environment);
  if constexpr (keeps("LogSoftmax")) fuse_log_softmax(graph, environment);
  simplify(graph);
  if constexpr (keeps("Gemm")) unflatten_products(graph);
  recognize_activations(graph);
  if constexpr (keeps("ReduceMean")) fuse_normalizations(graph);
  if constexpr (has_group_normalization) split_group_normalizations(graph);
  if constexpr (keeps("Concat")) fuse_rotations(graph);
  if constexpr (keeps("Softmax") || keeps("Attention")) fuse_attention(graph);
  if (has_integer_layers) fuse_integer_scales(graph);
  fuse_layers(graph);
  if constexpr (has_fast_paths) find_deferred_formulas(graph, environment);
  fuse_chains(graph);
  if (has_integer_layers) fuse_quantization(graph);
  if (has_fast_bytes) fuse_tables(graph);
}

/// Finishes programs whose graphs have their shapes.
struct ProgramBuilder {
  Environment& environment;
  const Economy& economy;

  void finish(Program& program) const {
    Graph& graph = program.graph;
    if (has_float16 && allows_float16(environment)) {
      Float16Pass pass(graph, environment);
      fuse(graph, environment);
      if (pass.run()) program.precision = Precision::float16;
      program.weight_ranges = std::move(pass.weight_ranges);
    } else if (program.options.optimize) {
      fuse(graph, environment);
    }
    assign_layouts(graph, environment);
    if constexpr (has_fast_paths) put_tail_last(graph);
    program.options.release_weights ? copy_needed_constants(graph) : align_needed_constants(graph);
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) add_layer(program, node);

    Environment& for_layers = *environment.for_layers;
    program.backend = for_layers.backend();
    program.reuse = plan_reuse(
        program, for_layers.conv_planner().room().value_or(std::numeric_limits<std::size_t>::max()));
    program.steps = plan_steps(program, {.least_arena = economy.least_arena});
    for (std::size_t step = program.steps.size();
         step-- > 0 && program.node_of(program.steps[step].layers.begin).in_tail;)
      program.first_tail_step = step;
    program.arena = plan_arena(graph, program.steps, economy.least_arena);
    if (has_reuse && program.reuse && program.reuse->ask_for_sparse_steps(program))
      plan_sparse_steps(program);
    program.session_bytes.arena += program.arena.size;
    program.session_bytes.workspace += static_cast<std::size_t>(checked_product(
        {round_up(static_cast<Index>(program.scratch_bytes), cache_line), program.options.threads}));
    program.session_bytes.reuse = program.reuse ? program.reuse->bytes : 0;
  }

  void plan_sparse_steps(Program& program) const {
    // Few rows of a band are wanted, so a group is worth its overhead only where it saves memory.
    program.sparse.steps =
        plan_steps(program, {.l2_bytes = max_size, .l3_bytes = max_size, .least_arena = economy.least_arena});
    program.sparse.arena = plan_arena(program.graph, program.sparse.steps, economy.least_arena);
    program.arena.size = std::max(program.arena.size, program.sparse.arena.size);
    program.arena.offsets.resize(program.graph.values.size());
  }

  void add_layer(Program& program, std::size_t index) const {
    Graph& graph = program.graph;
    const Node& node = graph.nodes[index];
    Environment& for_layers = *environment.for_layers;
    const std::size_t packs = for_layers.cache()->size();
    require_room_for_outputs(graph, node);
    Layer layer{node.deferred ? Prepared{} : prepare(node, operands_of(graph, node), for_layers), index};
    if (for_layers.cache()->size() > packs) evict_packed_inputs(graph, node);
    program.scratch_bytes = std::max(program.scratch_bytes, layer.info.scratch_bytes);
    if (!layer.kernel && !node.deferred) return;

    layer.position = program.listed_layers++;
    layer.is_planned = !node.deferred;
    if constexpr (has_control_flow) {
      if (is_control_flow(node)) plan_bodies(program, layer);
    }
    program.layers.push_back(std::move(layer));
  }

  void plan_bodies(Program& outer, Layer& layer) const {
    const Node& node = outer.graph.nodes[layer.node];
    const std::unique_ptr<ControlFlow> flow = make_control_flow(node, environment);
    const auto is_known = [&](ValueId id) { return id == no_value || outer.graph.values[id].has_shape; };
    if (economy.defers_bodies || !std::ranges::all_of(node.inputs, is_known)) return;

    const std::vector<Tensor> inputs = blank_inputs(outer.graph, node);
    layer.is_planned = std::ranges::all_of(node.outputs, is_known);
    for (const Body& body : bodies_of(node)) {
      const std::shared_ptr<Program> program = plan_body(outer, body, flow->first_arguments(body, inputs));
      if (!program) {
        layer.is_planned = false;
        continue;
      }
      layer.bodies.push_back({body, program, outer.listed_layers});
      outer.listed_layers += program->listed_layers;
      outer.session_bytes.arena += program->session_bytes.arena;
      outer.session_bytes.workspace += program->session_bytes.workspace;
      // A loop keeps a copy of each state and slice.
      for (const Port& input : body.graph->inputs)
        outer.session_bytes.arena += program->graph.values[input.value].byte_size();
    }
  }

  /// Null if that fails, which is an error only if the body runs.
  [[nodiscard]] std::shared_ptr<Program> plan_body(const Program& outer, const Body& body,
                                                   std::span<const Tensor> arguments) const {
    try {
      auto program = std::make_shared<Program>(Program{outer.model,
                                                       options_for_bodies(outer.options),
                                                       {},
                                                       outer.inherited_choices,
                                                       {},
                                                       standing_alone(*body.graph, arguments),
                                                       {},
                                                       {}});
      program->name = "graph " + quote(body.name);
      infer_shapes(program->graph, environment);
      finish(*program);
      return program;
    } catch (const Error& error) {
      if (economy.room && error.code() == ErrorCode::out_of_memory) throw;  // a smaller plan may do better
      return nullptr;
    }
  }
};

}  // namespace

Options options_for_bodies(Options outer) {
  outer.release_weights = false;
  outer.reuse = {};  // it is planned, counted and reset for the main graph alone
  return outer;
}

Program build_program(const Recipe& recipe, const Economy& economy, WeightCache* tally) {
  Options options = recipe.options;
  options.tune = options.tune && tally == nullptr;
  Environment environment(options, *recipe.choices, &recipe.cache);
  Environment for_layers(options, *recipe.choices, tally != nullptr ? tally : &recipe.cache,
                         recipe.kernels != nullptr ? Backend{recipe.kernels} : environment.backend());
  UnrunBodies bodies;
  if (has_bodies) environment.bodies = &bodies;
  environment.for_layers = &for_layers;
  if (recipe.prefers_packed) for_layers.conv_planner().prefer_packed_forms();
  if (economy.room) for_layers.conv_planner().set_room(*economy.room);
  try {
    Program program{
        recipe.model, recipe.options, {}, recipe.choices, {}, recipe.shaped_graph(environment), {}, {}};
    program.name = recipe.name;
    ProgramBuilder{environment, economy}.finish(program);
    if (has_state && recipe.starts_sessions) program.session_bytes.state = SessionState::bytes_for(program);
    program.choices = for_layers.conv_planner().choices();
    return program;
  } catch (const Error& error) {
    fail(recipe.name, ": ", error);
  }
}

}  // namespace tilefold
