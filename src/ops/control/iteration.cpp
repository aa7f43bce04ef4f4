// Loop and Scan.
#include <algorithm>
#include <utility>

#include "core/ranges.hpp"
#include "ops/control/control.hpp"
#include "ops/control/slicing.hpp"
#include "ops/engines/convert.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// What the two share. A body's arguments match the node's inputs, one for one. Its results are `skipped`
/// others (Loop's condition), the states, and a slice of each sequence. The node's outputs are the final
/// states and the whole sequences.
class Iteration : public ControlFlow {
 public:
  [[nodiscard]] const Body& body() const { return body_; }

  std::span<const Tensor> first_arguments(const Body& /*body*/, std::span<const Tensor> inputs) override {
    begin(inputs);
    return arguments_;
  }

  void run(std::span<const Tensor> inputs, Bodies& bodies, ControlOutputs& outputs) override {
    begin(inputs);
    std::span<const Tensor> results;
    Index trips = 0;
    for (; advance(trips, inputs, results); ++trips) {
      results = bodies.run(body_, arguments_);
      copy_to(results.subspan(skipped_, states_), std::span(arguments_).subspan(first_state_).begin());
      for (SliceWriter& sequence : sequences_)
        sequence.write(results[skipped_ + sequence.output()], trips, outputs);
    }
    for (std::size_t index = 0; index < states_; ++index)
      outputs.set(index, arguments_[first_state_ + index]);
    if (trips == 0 && !sequences_.empty()) expect_slices(bodies);
    for (SliceWriter& sequence : sequences_) sequence.finish(trips, outputs);
    // Whoever made the arguments can use their buffers again.
    for (Tensor& argument : arguments_) argument.point_at({});
  }

  /// Sets none if a state changes its shape. `trips` is empty if it depends on data.
  void set_shapes(OpContext& op, const std::vector<Value>& results, std::optional<Index> trips) const {
    for (std::size_t index = 0; index < states_; ++index) {
      const Value& result = results[skipped_ + index];
      const Value& first = op.input(first_state_ + index);
      if (!result.has_shape || result.type != first.type || result.shape != first.shape) return;
    }
    for (std::size_t index = 0; index < states_; ++index)
      op.set_output(results[skipped_ + index].type, results[skipped_ + index].shape, index);
    for (const SliceWriter& sequence : sequences_) {
      const Value& slice = results[skipped_ + sequence.output()];
      if (!trips || !slice.has_shape) continue;
      Shape whole;
      sequence.slicing().join(slice.shape, *trips, whole);
      op.set_output(slice.type, whole, sequence.output());
    }
  }

 protected:
  Iteration(OpContext& op, std::size_t first_state, std::size_t states, std::size_t skipped)
      : body_(read_body(op, "body", own_inputs(op.node()),
                        skipped + std::max(states, op.node().outputs.size()))),
        first_state_(first_state),
        states_(states),
        skipped_(skipped),
        arguments_(body_.graph->inputs.size() + body_.graph->captures.size()) {}

  /// Takes one for each of the body's results after the states.
  void add_sequences(const Node& node, const std::vector<Slicing>& slicings) {
    for (std::size_t index = states_; index < node.outputs.size(); ++index) {
      if (node.outputs[index] != no_value) sequences_.emplace_back(slicings[index - states_], index);
    }
  }
  [[nodiscard]] std::size_t sequence_count() const {
    return body_.graph->outputs.size() - skipped_ - states_;
  }

  /// Gives each argument its shape, and the states and captures their bytes too.
  virtual void begin(std::span<const Tensor> inputs) {
    for (std::size_t index = first_state_; index < first_state_ + states_; ++index) {
      require(inputs[index].type() != DataType::undefined, "input ", index, " is missing");
      arguments_[index] = inputs[index];
    }
    copy_to(inputs.subspan(body_.first_capture, body_.graph->captures.size()),
            std::span(arguments_).subspan(body_.graph->inputs.size()).begin());
  }
  /// Sets the other arguments for a trip, given the results of the one before, or returns false to stop.
  virtual bool advance(Index trip, std::span<const Tensor> inputs, std::span<const Tensor> results) = 0;

  Body body_;
  std::size_t first_state_;
  std::size_t states_;
  std::size_t skipped_;
  std::vector<Tensor> arguments_;

 private:
  /// The slices' shapes for a loop of no trips: inferred, or else as declared.
  void expect_slices(Bodies& bodies) {
    const Graph* planned = nullptr;
    try {
      planned = &bodies.planned(body_, arguments_);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) throw;
    }
    for (SliceWriter& sequence : sequences_) {
      const std::size_t index = skipped_ + sequence.output();
      const Value* slice = planned != nullptr ? &planned->values[planned->outputs[index].value] : nullptr;
      if (slice != nullptr && slice->has_shape) {
        sequence.expect(slice->type, slice->shape);
        continue;
      }
      const Port& port = body_.graph->outputs[index];
      Shape declared = port.shape.value_or(Shape{});
      std::ranges::replace(declared, -1, 0);
      sequence.expect(port.type, declared);
    }
  }

  std::vector<SliceWriter> sequences_;
};

constexpr bool yes[] = {true};

/// A loop's counter and condition are scalars, unless its body declares them as lists of one.
Shape scalar_shape(const Port& port) { return port.shape && port.shape->size() == 1 ? Shape{1} : Shape{}; }

std::int64_t trip_count(const Tensor& count) {
  require(count.type() == DataType::int64 || count.type() == DataType::int32,
          "the trip count must be int64 or int32, not ", count.type());
  require(count.bytes().size() == size_of(count.type()), "the trip count must be one integer, not ",
          count.shape());
  std::int64_t trips[1] = {};
  widen<std::int64_t>(count.type(), count.bytes().data(), 1, trips);
  return std::max<std::int64_t>(trips[0], 0);
}

class Loop final : public Iteration {
 public:
  explicit Loop(OpContext& op)
      : Iteration(op, 2, count_states(op.node()), 1),
        counts_(op.node().inputs[0] != no_value),
        tests_(op.node().inputs[1] != no_value) {
    op.check_attributes_read();
    require(counts_ || tests_, "it has no trip count and no condition, and would never end");
    add_sequences(op.node(), std::vector<Slicing>(sequence_count()));
    arguments_[0] = {DataType::int64, scalar_shape(body_.graph->inputs[0]), {}};
    arguments_[1] = {DataType::boolean, scalar_shape(body_.graph->inputs[1]), {}};
  }

 private:
  static std::size_t count_states(const Node& node) {
    require(own_inputs(node) >= 2, "it cannot take ", own_inputs(node), " inputs");
    return own_inputs(node) - 2;
  }

  bool advance(Index trip, std::span<const Tensor> inputs, std::span<const Tensor> results) override {
    counter_[0] = trip;
    arguments_[0].point_at(std::as_bytes(std::span(counter_)));
    arguments_[1].point_at(std::as_bytes(std::span(yes)));
    return (!counts_ || trip < trip_count(inputs[0])) &&
           (!tests_ || truth_of(trip == 0 ? inputs[1] : results[0]));
  }

  bool counts_;
  bool tests_;
  std::int64_t counter_[1] = {};
};

/// The trip count, if it is constant and the condition always holds.
std::optional<Index> certain_trips(const OpContext& op, const Value& next_condition) {
  const auto holds = [](const Value& condition) {
    return condition.constant && truth_of(*condition.constant);
  };
  const bool counts = op.has_input(0) && op.input(0).constant;
  if (!counts || (op.has_input(1) && !(holds(op.input(1)) && holds(next_condition)))) return {};
  // A larger count stands for "until the condition fails".
  constexpr Index most_counted = 1'000'000;
  const std::int64_t trips = trip_count(op.constant(0));
  return trips <= most_counted ? std::optional(static_cast<Index>(trips)) : std::nullopt;
}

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

class Scan final : public Iteration {
 public:
  explicit Scan(OpContext& op) : Iteration(op, 0, count_states(op), 0) {
    for (const Slicing& slicing : read_slicings(op, "scan_input", own_inputs(op.node()) - states_))
      sources_.emplace_back(slicing);
    add_sequences(op.node(), read_slicings(op, "scan_output", sequence_count()));
    op.check_attributes_read();
  }

  /// For the inputs that it was last given.
  [[nodiscard]] Index trips() const { return trips_; }

 private:
  static std::size_t count_states(OpContext& op) {
    const std::size_t count = own_inputs(op.node());
    const Index scanned = op.integer("num_scan_inputs");
    require(scanned >= 1 && std::cmp_less_equal(scanned, count),
            "attribute 'num_scan_inputs' must be from 1 to ", count);
    return count - static_cast<std::size_t>(scanned);
  }

  void begin(std::span<const Tensor> inputs) override {
    Iteration::begin(inputs);
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      const Index length = sources_[index].begin(inputs[states_ + index], arguments_[states_ + index]);
      require(index == 0 || length == trips_, "its sequences have lengths ", trips_, " and ", length);
      trips_ = length;
    }
  }

  bool advance(Index trip, std::span<const Tensor> inputs, std::span<const Tensor> /*results*/) override {
    for (std::size_t index = 0; trip < trips_ && index < sources_.size(); ++index)
      sources_[index].read(inputs[states_ + index], trip, trips_, arguments_[states_ + index]);
    return trip < trips_;
  }

  std::vector<SliceReader> sources_;
  Index trips_ = 0;
};

Graph first_trip(const OpContext& op, Iteration& flow) {
  return standing_alone(*flow.body().graph, flow.first_arguments(flow.body(), blank_inputs(op)));
}

}  // namespace

std::unique_ptr<ControlFlow> make_loop(OpContext& op) { return std::make_unique<Loop>(op); }
std::unique_ptr<ControlFlow> make_scan(OpContext& op) { return std::make_unique<Scan>(op); }

Kernel loop(OpContext& op) {
  Loop flow(op);
  Graph body = first_trip(op, flow);
  Value& condition = body.values[body.inputs[1].value];
  condition.set_constant(Tensor::borrow(condition.shape, yes));
  if (const auto results = infer_outputs(op, std::move(body)))
    flow.set_shapes(op, *results, certain_trips(op, results->front()));
  throw NeedsData();
}

Kernel scan(OpContext& op) {
  Scan flow(op);
  if (const auto results = infer_outputs(op, first_trip(op, flow)))
    flow.set_shapes(op, *results, flow.trips());
  throw NeedsData();
}

}  // namespace tilefold::ops
