#include "runtime/program.hpp"

#include <algorithm>
#include <utility>

#include "core/build.hpp"
#include "graph/containers.hpp"
#include "ops/bodies.hpp"
#include "passes/passes.hpp"
#include "runtime/groups/planner.hpp"
#include "runtime/released_weights.hpp"
#include "runtime/steady_shapes.hpp"

namespace tilefold {
namespace {

void check_shape_names(const Graph& graph, const Options& options) {
  for (const auto& [name, shape] : options.shapes) {
    const auto input = std::ranges::find(graph.inputs, name, &Port::name);
    if (input == graph.inputs.end()) fail("the model has no input ", quote(name));
    check_shape(*input, shape);
  }
}

void check_shapes_known(const Graph& graph) {
  for (const Port& input : graph.inputs) {
    if (!graph.values[input.value].has_shape)
      fail("input ", quote(input.name), " needs a shape before the weights can be released");
  }
}

/// A `free_size` of -1 leaves inputs with free axes open.
InputShapes choose_shapes(const Graph& graph, const Options& options, Index free_size) {
  InputShapes shapes;
  for (const Port& input : graph.inputs) {
    const auto given = options.shapes.find(input.name);
    std::optional<Shape> shape = given != options.shapes.end() ? given->second : input.shape;
    if (shape) std::ranges::replace(*shape, -1, free_size);
    shapes.push_back(shape && std::ranges::count(*shape, -1) == 0 ? shape : std::nullopt);
  }
  return shapes;
}

Graph with_shapes(Graph graph, const InputShapes& shapes, Environment& environment) {
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const Port& input = graph.inputs[index];
    if (const std::optional<Shape>& shape = shapes[index]) {
      check_shape(input, *shape);
      graph.values[input.value].set_shape(input.type, *shape);
    }
  }
  infer_shapes(graph, environment);
  return graph;
}

Graph with_default_shapes(const LoadedModel& model, Environment& environment) {
  const auto attempt = [&](Index free_size) {
    return with_shapes(model.graph, choose_shapes(model.graph, environment.options(), free_size),
                       environment);
  };
  try {
    return attempt(1);
  } catch (const Error& smallest) {
    // A fault that a roomier size does not cure lies in the model, and is reported now.
    constexpr Index roomy = 64;
    try {
      attempt(roomy);
    } catch (const Error&) {
      fail(smallest.what());
    }
    return attempt(-1);
  }
}

/// Nothing if the guess was wrong. An error may be the guess's fault, and is otherwise met again.
std::optional<Graph> with_steady_shapes(const SteadyShapes& steady, const InputShapes& shapes,
                                        Environment& environment) {
  try {
    Graph graph = with_shapes(steady.graph, shapes, environment);
    return steady.confirm(graph) ? std::optional(std::move(graph)) : std::nullopt;
  } catch (const Error&) {
    return {};
  }
}

/// Finishes a program whose graph has its shapes.
void finish(Program& program, Environment& environment) {
  Graph& graph = program.graph;
  if (program.options.optimize) {
    if constexpr (keeps("LogSoftmax")) fuse_log_softmax(graph, environment);
    simplify(graph);
    if constexpr (keeps("Gemm")) unflatten_products(graph);
    recognize_activations(graph);
    if constexpr (keeps("ReduceMean")) fuse_normalizations(graph);
    if constexpr (keeps("Concat")) fuse_rotations(graph);
    if constexpr (keeps("Softmax") || keeps("Attention")) fuse_attention(graph);
    if (has_integer_layers) fuse_integer_scales(graph);
    fuse_layers(graph);
    fuse_chains(graph);
    if (has_integer_layers) fuse_quantization(graph);
  }
  assign_layouts(graph, environment);
  if (program.options.release_weights) copy_needed_constants(graph);
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const std::size_t packs = environment.cache()->size();
    require_room_for_outputs(graph, node);
    Layer layer{node.deferred ? Prepared{} : prepare(node, operands_of(graph, node), environment), index};
    if (environment.cache()->size() > packs) evict_packed_inputs(graph, node);
    program.scratch_bytes = std::max(program.scratch_bytes, layer.info.scratch_bytes);
    if (layer.kernel || node.deferred) program.layers.push_back(std::move(layer));
  }
  program.backend = environment.backend();
  program.choices = environment.conv_planner().choices();
  program.reuse = plan_reuse(program);
  program.steps = plan_steps(program);
  program.arena = plan_arena(graph, program.steps);
}

/// Leaves the program with a model that has only the inputs, against which those of a run are checked.
void release_model(Program& program) {
  drop_packed_constants(program.graph);
  Graph ports;
  ports.inputs = program.model->graph.inputs;
  for (Port& input : ports.inputs) input.value = ports.add_value(input.name);
  program.model =
      std::make_shared<const LoadedModel>(program.model->name, std::move(ports), program.model->limits);
}

class UnrunBodies final : public Bodies {
 public:
  void infer(Graph& graph, Environment& environment) const override { infer_shapes(graph, environment); }
  std::span<const Tensor> run(const Body&, std::span<const Tensor>) override { throw NeedsData(); }
};

Program build(const std::shared_ptr<const LoadedModel>& model, const std::string& name,
              const Options& options, const std::shared_ptr<const ConvChoices>& choices,
              FunctionRef<Graph(Environment&)> shaped_graph) {
  Environment environment(options, *choices, &model->packed_weights);
  UnrunBodies bodies;
  environment.bodies = &bodies;
  try {
    Program program{model, options, {}, choices, {}, shaped_graph(environment), {}, {}};
    program.name = name;
    finish(program, environment);
    return program;
  } catch (const Error& error) {
    fail(name, ": ", error.what());
  }
}

/// What the next program inherits. The cost model's choices are cheaper to make again than to copy into every
/// plan, so only timed ones are handed on, and only up to a limit.
std::shared_ptr<const ConvChoices> choices_after(const Program& program) {
  constexpr std::size_t most_choices = 4096;
  if (!program.options.tune || program.inherited_choices->size() > most_choices)
    return program.inherited_choices;
  return std::make_shared<const ConvChoices>(program.all_choices());
}

}  // namespace

ConvChoices Program::all_choices() const {
  ConvChoices all = choices;
  all.insert(inherited_choices->begin(), inherited_choices->end());
  return all;
}

bool Program::suits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(graph.inputs, inputs, [&](const Port& port, const Tensor& tensor) {
    const Value& planned = graph.values[port.value];
    if (is_container(tensor.type())) return !planned.has_shape;
    return planned.has_shape && planned.type == tensor.type() && planned.shape == tensor.shape();
  });
}

Program compile(const std::shared_ptr<const LoadedModel>& model, const Options& options) {
  Options resolved = options;
  const Threads threads(options);
  resolved.threads = threads.count;
  if (options.gemm == GemmProvider::native) resolved.pool = threads.pool;
  Program program = build(model, quote(model->name), resolved,
                          std::make_shared<const ConvChoices>(ConvPlanner(options).choices()),
                          [&](Environment& environment) {
                            require(model->unsupported.empty(), model->refusal());
                            check_shape_names(model->graph, options);
                            Graph graph = with_default_shapes(*model, environment);
                            if (options.release_weights) check_shapes_known(graph);
                            return graph;
                          });
  if (options.release_weights) release_model(program);
  return program;
}

Program recompile(const Program& earlier, std::span<const Tensor> inputs) {
  InputShapes shapes;
  for (const Tensor& input : inputs) {
    const Port& port = earlier.graph.inputs[shapes.size()];
    if (const Shape& planned = earlier.graph.values[port.value].shape;
        earlier.options.release_weights && planned != input.shape())
      fail("input ", quote(port.name), " must have shape ", planned, ", not ", input.shape(),
           ", as the plan has released its weights");
    shapes.emplace_back(input.shape());
  }
  std::shared_ptr<const SteadyShapes> steady;
  Program program = build(
      earlier.model, earlier.name, earlier.options, choices_after(earlier), [&](Environment& environment) {
        environment.conv_planner().prefer_packed_forms();
        const Graph& model = earlier.model->graph;
        auto guessed =
            earlier.steady ? with_steady_shapes(*earlier.steady, shapes, environment) : std::nullopt;
        Graph graph = guessed ? std::move(*guessed) : with_shapes(model, shapes, environment);
        steady =
            guess_steady_shapes(model, earlier.graph, graph, guessed ? earlier.steady : nullptr, environment);
        return graph;
      });
  program.steady = std::move(steady);
  return program;
}

Program without_layers(const Program& program) {
  Program bare{program.model, program.options, program.backend, choices_after(program), {}, {}, {}, {}};
  bare.name = program.name;
  bare.graph.values.resize(program.model->graph.values.size());
  bare.graph.inputs = program.model->graph.inputs;
  bare.graph.outputs = program.model->graph.outputs;
  return bare;
}

Program compile_body(const Program& outer, const Body& body, std::span<const Tensor> arguments) {
  const auto shaped_graph = [&](Environment& environment) {
    environment.conv_planner().prefer_packed_forms();
    Graph graph = standing_alone(*body.graph);
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const Tensor& argument = arguments[index];
      if (!is_container(argument.type()))
        graph.values[graph.inputs[index].value].set_shape(argument.type(), argument.shape());
    }
    infer_shapes(graph, environment);
    return graph;
  };
  Options options = outer.options;
  options.release_weights = false;
  options.reuse = {};  // it is planned, counted and reset for the main graph alone
  return build(outer.model, "graph " + quote(body.name), options, choices_after(outer), shaped_graph);
}

}  // namespace tilefold
