// If, Loop, Scan and SequenceMap. Their nodes are always deferred, and so run on constants. Planning still
// infers their output shapes where it can, so that the nodes after them stay static.
#include <algorithm>
#include <utility>

#include "graph/containers.hpp"
#include "ops/bodies.hpp"
#include "ops/control/sequence.hpp"
#include "ops/engines/strided_copy.hpp"
#include "ops/environment.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

std::size_t own_inputs(const OpContext& op) { return op.input_count() - op.node().captured; }

Bodies& bodies(const OpContext& op) {
  if (op.environment().bodies == nullptr) throw NeedsData();
  return *op.environment().bodies;
}

const KernelTable& kernels_of(const OpContext& op) { return *op.environment().backend().kernels; }

Body read_body(OpContext& op, std::string_view name, std::size_t inputs, std::size_t least_outputs) {
  op.ignore(name);
  const Body body = find_body(op.node(), name);
  require(body.graph->inputs.size() == inputs, "graph '", name, "' takes ", body.graph->inputs.size(),
          " inputs, but is given ", inputs);
  require(body.graph->outputs.size() >= least_outputs, "graph '", name, "' has ", body.graph->outputs.size(),
          " outputs, but needs ", least_outputs);
  return body;
}

/// A container has no shape to plan for.
Value shaped(DataType type, const Shape& shape) {
  Value value;
  if (!is_container(type)) value.set_shape(type, shape);
  return value;
}

bool same_shape(const Value& a, const Value& b) {
  return a.has_shape && b.has_shape && a.type == b.type && a.shape == b.shape;
}

/// The body's output shapes. Nothing if inference fails, as that is an error only if the body runs.
std::optional<std::vector<Value>> infer_outputs(const OpContext& op, const Body& body,
                                                std::vector<Value> inputs) {
  for (std::size_t index = 0; index < body.graph->captures.size(); ++index) {
    const Value& captured = op.any_input(body.first_capture + index);
    inputs.push_back(shaped(captured.type, captured.shape));
  }
  Graph graph = standing_alone(*body.graph);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    graph.values[graph.inputs[index].value] = std::move(inputs[index]);
  }
  try {
    bodies(op).infer(graph, op.environment());
  } catch (const Error&) {
    return {};
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) outputs.push_back(graph.values[output.value]);
  return outputs;
}

void append_captures(const OpContext& op, const Body& body, std::vector<Tensor>& arguments) {
  for (std::size_t index = 0; index < body.graph->captures.size(); ++index) {
    arguments.push_back(op.any_constant(body.first_capture + index));
  }
}

bool truth_of(const Tensor& condition) {
  require(!is_container(condition.type()), "the condition must be a tensor");
  require(condition.type() == DataType::boolean && condition.bytes().size() == 1,
          "the condition must be one bool, not ", condition.type(), " ", condition.shape());
  return condition.bytes()[0] != std::byte{};
}

/// How a tensor is cut into one slice for each trip.
struct Slicing {
  Index axis = 0;
  bool reversed = false;

  /// Moves the sequence's axis within the view, and reverses it if need be.
  [[nodiscard]] View move_axis(View view, std::size_t from, std::size_t to) const {
    if (reversed) {
      view.offset = (view.shape[from] - 1) * view.strides[from];
      view.strides[from] = -view.strides[from];
    }
    AxisOrder order = planar_order(view.rank());
    std::erase(order, from);
    order.insert(order.begin() + static_cast<Index>(to), from);
    return permuted(view, order);
  }

  /// The view that puts the sequence's axis first.
  [[nodiscard]] View slices_of(const Shape& whole) const {
    return move_axis(planar_view(whole), resolve_axis(axis, whole.size()), 0);
  }

  /// The view that stacks consecutive slices along the sequence's axis.
  [[nodiscard]] View whole_of(Shape slice, Index count) const {
    slice.insert(slice.begin(), count);
    return move_axis(planar_view(slice), 0, resolve_axis(axis, slice.size()));
  }
};

/// What Loop and Scan share. The body's outputs are `skipped` others (Loop's condition), the states, and a
/// slice of each sequence. The node's are the final states and the whole sequences.
struct Iteration {
  OpContext& op;
  Body body;
  std::size_t skipped;
  std::size_t states;
  std::vector<Slicing> sequences;

  /// Sets none if a state changes its shape. `trips` is empty if it depends on data.
  void set_shapes(const std::vector<Value>& outputs, std::size_t first_state,
                  std::optional<Index> trips) const {
    for (std::size_t index = 0; index < states; ++index) {
      if (!same_shape(outputs[skipped + index], op.input(first_state + index))) return;
    }
    for (std::size_t index = 0; index < states + (trips ? sequences.size() : 0); ++index) {
      const Value& output = outputs[skipped + index];
      if (!output.has_shape) continue;
      const bool is_state = index < states;
      op.set_output(
          output.type,
          is_state ? output.shape : sequences[index - states].whole_of(output.shape, trips.value_or(0)).shape,
          index);
    }
  }

  /// `advance` sets the body's other inputs for a trip, given the results of the one before, or returns false
  /// to stop. `inputs` are like those of the first trip.
  void run(std::vector<Tensor> arguments, std::size_t first_state, const std::vector<Value>& inputs,
           FunctionRef<bool(Index trip, std::span<const Tensor> results, std::span<Tensor>)> advance) const {
    append_captures(op, body, arguments);
    std::vector<Value> slices(sequences.size());
    std::vector<Buffer> stacks(sequences.size());
    std::span<const Tensor> results;
    Index trips = 0;
    for (; advance(trips, results, arguments); ++trips) {
      results = bodies(op).run(body, arguments);
      std::ranges::copy(results.subspan(skipped, states), std::span(arguments).subspan(first_state).begin());
      for (std::size_t index = 0; index < sequences.size(); ++index) {
        if (op.has_output(states + index))
          push(results[skipped + states + index], static_cast<std::size_t>(trips), slices[index],
               stacks[index]);
      }
    }
    if (trips == 0) slices = unmade_slices(inputs);

    for (std::size_t index = 0; index < states; ++index)
      op.set_constant(arguments[first_state + index], index);
    for (std::size_t index = 0; index < sequences.size(); ++index) {
      if (!op.has_output(states + index)) continue;
      const Value& slice = slices[index];
      require(slice.type != DataType::undefined, "output ", states + index, " is empty, and has no type");
      op.set_constant(gathered(slice.type, stacks[index].data(),
                               sequences[index].whole_of(slice.shape, trips), kernels_of(op)),
                      states + index);
    }
  }

  static void push(const Tensor& tensor, std::size_t trip, Value& slice, Buffer& stack) {
    require(!is_container(tensor.type()), "a scan output must be a tensor");
    if (!slice.has_shape) slice.set_shape(tensor.type(), tensor.shape());
    require(tensor.type() == slice.type && tensor.shape() == slice.shape, "a scan output changes from ",
            slice.type, " ", slice.shape, " to ", tensor.type(), " ", tensor.shape());
    const std::size_t used = trip * tensor.bytes().size();
    if (used + tensor.bytes().size() > stack.size()) {
      Buffer larger(used + used / 2 + tensor.bytes().size());
      std::copy_n(stack.data(), used, larger.data());
      stack = std::move(larger);
    }
    std::ranges::copy(tensor.bytes(), stack.data() + used);
  }

  /// The slices' shapes for a loop of no trips: inferred, or else as declared.
  [[nodiscard]] std::vector<Value> unmade_slices(const std::vector<Value>& inputs) const {
    const auto outputs = infer_outputs(op, body, inputs);
    std::vector<Value> slices;
    for (std::size_t index = skipped + states; index < body.graph->outputs.size(); ++index) {
      const Port& port = body.graph->outputs[index];
      Shape declared = port.shape.value_or(Shape{});
      std::ranges::replace(declared, -1, 0);
      slices.push_back(outputs && (*outputs)[index].has_shape ? (*outputs)[index]
                                                              : shaped(port.type, declared));
    }
    return slices;
  }
};

std::vector<Slicing> read_slicings(OpContext& op, const std::string& prefix, std::size_t count) {
  const auto axes = op.integers(prefix + "_axes").value_or(std::vector<Index>(count));
  const auto directions = op.integers(prefix + "_directions").value_or(std::vector<Index>(count));
  require(axes.size() == count && directions.size() == count, "attributes '", prefix, "_axes' and '", prefix,
          "_directions' must have ", count, " entries");
  std::vector<Slicing> sequences(count);
  for (std::size_t index = 0; index < count; ++index)
    sequences[index] = {axes[index], directions[index] != 0};
  return sequences;
}

/// A loop's counter and condition are scalars, unless its body declares them as lists of one.
Shape scalar_shape(const Port& port) { return port.shape && port.shape->size() == 1 ? Shape{1} : Shape{}; }

Index most_trips(const OpContext& op) {
  if (!op.has_input(0)) return max_size;
  require(op.input(0).count() == 1, "the trip count must be one integer, not ", op.input(0).shape);
  return std::max<Index>(op.constant_integers(0)[0], 0);
}

/// The trip count, if it is constant and the condition always holds.
std::optional<Index> certain_trips(const OpContext& op, const Value& next_condition) {
  const auto holds = [](const Value& condition) {
    return condition.constant && truth_of(*condition.constant);
  };
  const bool counts = op.has_input(0) && op.input(0).constant;
  if (!counts || (op.has_input(1) && !(holds(op.input(1)) && holds(next_condition)))) return {};
  // A larger count stands for "until the condition fails".
  constexpr Index most_counted = 1'000'000;
  return most_trips(op) <= most_counted ? std::optional(most_trips(op)) : std::nullopt;
}

}  // namespace

Kernel branch(OpContext& op) {
  const Body branches[] = {read_body(op, "else_branch", 0, op.output_count()),
                           read_body(op, "then_branch", 0, op.output_count())};
  op.check_attributes_read();
  if (!op.is_running()) {
    const auto a = infer_outputs(op, branches[0], {});
    const auto b = infer_outputs(op, branches[1], {});
    for (std::size_t index = 0; (a || b) && index < op.output_count(); ++index) {
      const Value& output = a ? (*a)[index] : (*b)[index];
      if (same_shape(output, b ? (*b)[index] : output)) op.set_output(output.type, output.shape, index);
    }
    throw NeedsData();
  }
  const Body& taken = branches[truth_of(op.constant(0)) ? 1 : 0];
  std::vector<Tensor> arguments;
  append_captures(op, taken, arguments);
  const std::span<const Tensor> results = bodies(op).run(taken, arguments);
  for (std::size_t index = 0; index < op.output_count(); ++index) op.set_constant(results[index], index);
  return {};
}

Kernel loop(OpContext& op) {
  const std::size_t states = own_inputs(op) - 2;
  const Body body = read_body(op, "body", 2 + states, 1 + std::max(states, op.output_count()));
  op.check_attributes_read();
  require(op.has_input(0) || op.has_input(1), "it has no trip count and no condition, and would never end");
  const Iteration iteration{op, body, 1, states,
                            std::vector<Slicing>(body.graph->outputs.size() - 1 - states)};

  static constexpr bool yes[] = {true};
  std::int64_t counter[] = {0};
  std::vector<Tensor> arguments{Tensor::borrow(scalar_shape(body.graph->inputs[0]), counter),
                                Tensor::borrow(scalar_shape(body.graph->inputs[1]), yes)};
  std::vector<Value> inputs{shaped(DataType::int64, arguments[0].shape()), {}};
  inputs[1].set_constant(arguments[1]);
  for (std::size_t index = 2; index < 2 + states; ++index) {
    inputs.push_back(shaped(op.any_input(index).type, op.any_input(index).shape));
  }
  if (!op.is_running()) {
    if (const auto outputs = infer_outputs(op, body, inputs))
      iteration.set_shapes(*outputs, 2, certain_trips(op, outputs->front()));
    throw NeedsData();
  }

  for (std::size_t index = 2; index < 2 + states; ++index) arguments.push_back(op.any_constant(index));
  const Index most = most_trips(op);
  iteration.run(
      std::move(arguments), 2, inputs, [&](Index trip, std::span<const Tensor> results, std::span<Tensor>) {
        counter[0] = trip;
        return trip < most && (!op.has_input(1) || truth_of(trip == 0 ? op.constant(1) : results[0]));
      });
  return {};
}

Kernel scan(OpContext& op) {
  const std::size_t count = own_inputs(op);
  const Index scanned = op.integer("num_scan_inputs");
  require(scanned >= 1 && std::cmp_less_equal(scanned, count),
          "attribute 'num_scan_inputs' must be from 1 to ", count);
  const std::size_t states = count - static_cast<std::size_t>(scanned);
  const Body body = read_body(op, "body", count, std::max(states, op.output_count()));
  const std::vector<Slicing> sources = read_slicings(op, "scan_input", count - states);
  const Iteration iteration{op, body, 0, states,
                            read_slicings(op, "scan_output", body.graph->outputs.size() - states)};
  op.check_attributes_read();

  const Index trips = sources[0].slices_of(op.input(states).shape).shape[0];
  std::vector<Value> inputs;
  for (std::size_t index = 0; index < count; ++index) {
    Shape shape = op.input(index).shape;
    if (index >= states) {
      shape = sources[index - states].slices_of(shape).shape;
      require(shape[0] == trips, "its sequences have lengths ", trips, " and ", shape[0]);
      shape.erase(shape.begin());
    }
    inputs.push_back(shaped(op.input(index).type, shape));
  }
  if (!op.is_running()) {
    if (const auto outputs = infer_outputs(op, body, inputs)) iteration.set_shapes(*outputs, 0, trips);
    throw NeedsData();
  }

  std::vector<Tensor> wholes;
  for (std::size_t index = 0; index < count; ++index) {
    const Tensor& input = op.constant(index);
    wholes.push_back(index < states
                         ? input
                         : gathered(input.type(), input.bytes().data(),
                                    sources[index - states].slices_of(input.shape()), kernels_of(op)));
  }
  iteration.run(wholes, 0, inputs, [&](Index trip, std::span<const Tensor>, std::span<Tensor> arguments) {
    for (std::size_t index = states; trip < trips && index < count; ++index) {
      const std::size_t size = inputs[index].byte_size();
      arguments[index] = {inputs[index].type, inputs[index].shape,
                          wholes[index].bytes().subspan(static_cast<std::size_t>(trip) * size, size)};
    }
    return trip < trips;
  });
  return {};
}

Kernel sequence_map(OpContext& op) {
  const std::size_t count = own_inputs(op);
  const Body body = read_body(op, "body", count, op.output_count());
  const Index length = Sequence(op, 0).size();
  std::vector<Tensor> arguments;
  std::vector<std::pair<std::size_t, Sequence>> sources;
  for (std::size_t index = 0; index < count; ++index) {
    if (arguments.emplace_back(op.any_constant(index)).type() != sequence_type) continue;
    const Index size = sources.emplace_back(index, Sequence(op, index)).second.size();
    require(size == length, "its sequences have lengths ", length, " and ", size);
  }
  append_captures(op, body, arguments);

  std::vector<Sequence> outputs(op.output_count(), Sequence(DataType::undefined));
  for (Index position = 0; position < length; ++position) {
    for (const auto& [index, source] : sources) arguments[index] = source[position];
    const std::span<const Tensor> results = bodies(op).run(body, arguments);
    for (std::size_t index = 0; index < outputs.size(); ++index) outputs[index].append(results[index]);
  }
  for (std::size_t index = 0; index < outputs.size(); ++index)
    op.set_constant(outputs[index].as_tensor(), index);
  return {};
}

}  // namespace tilefold::ops
