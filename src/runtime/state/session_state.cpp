#include "runtime/state/session_state.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/ranges.hpp"
#include "graph/containers.hpp"
#include "runtime/state/planning.hpp"

namespace tilefold {
namespace {

bool is_bound(const Port& port) { return port.role == PortRole::state || port.role == PortRole::cache; }

std::size_t byte_count(DataType type, const Shape& shape) {
  return static_cast<std::size_t>(
      checked_product({checked_product(shape), static_cast<Index>(size_of(type))}));
}

/// Of one buffer.
std::size_t most_bytes(const Program& program, const Port& input) {
  Shape shape = program.graph.values[input.value].shape;
  if (input.role == PortRole::cache) shape[input.axis] = context_of(program.options);
  return byte_count(input.type, shape);
}

}  // namespace

Tensor SessionState::Bound::tensor() const {
  return {port.type, shape, {current.data(), byte_count(port.type, shape)}};
}

SessionState::SessionState(const Program& program)
    : context_(context_of(program.options)),
      callers_inputs_(callers_ports(program.graph.inputs).size()),
      inputs_(program.graph.inputs.size()) {
  for (std::size_t index = callers_inputs_; index < inputs_.size(); ++index) {
    const Port& port = program.graph.inputs[index];
    const Shape& shape = program.graph.values[port.value].shape;
    const std::size_t bytes = most_bytes(program, port);
    if (is_bound(port)) {
      inputs_[index] = bound_.emplace_back(Bound{port, shape, Buffer(bytes), Buffer(bytes)}).tensor();
    } else if (port.role == PortRole::store) {
      store_ = Buffer(bytes);
      inputs_[index] = {port.type, shape, {store_.data(), bytes}};
    } else if (port.role == PortRole::position) {
      inputs_[index] = {port.type, shape, std::as_bytes(std::span(&positions_, 1))};
    } else {
      mask_type_ = port.type;
    }
  }
  buffers_.resize(bound_.size());
  reset();
}

std::size_t SessionState::bytes_for(const Program& program) {
  std::size_t bytes = 0;
  for (const Port& port : program.graph.inputs) {
    if (program.graph.values[port.value].has_shape && (is_bound(port) || port.role == PortRole::store))
      bytes += (is_bound(port) ? 2 : 1) * most_bytes(program, port);
  }
  return bytes;
}

Index SessionState::longest_cache() const {
  Index longest = 0;
  for (const Bound& bound : bound_) {
    if (bound.port.role == PortRole::cache) longest = std::max(longest, bound.shape[bound.port.axis]);
  }
  return longest;
}

void SessionState::require_room(Index used, Index added) const {
  require(added <= context_ - used, ErrorCode::over_limit, "the context has room for ", context_,
          " positions and holds ", used, ", so it cannot take ", added, " more");
}

std::span<const Tensor> SessionState::added_to(std::span<const Tensor> inputs) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    inputs_[index] = inputs[index];
    inputs_[index].point_at(inputs[index].bytes());  // the list must not keep the caller's bytes alive
  }
  for (std::size_t index = callers_inputs_; const Bound& bound : bound_) {
    Tensor& input = inputs_[index++];
    if (input.shape() != bound.shape) input = bound.tensor();
    input.point_at({bound.current.data(), input.bytes().size()});
  }
  if (!counts_inputs()) return inputs_;
  const Shape& first = inputs[0].shape();
  require(new_positions(first) >= 0, ErrorCode::invalid_argument,
          "the first input must have a batch and positions, but is ", first);
  require_room(positions(), first[1]);
  if (mask_type_ != DataType::undefined)
    inputs_.back() = ones(mask_type_, {first[0], longest_cache() + first[1]});
  return inputs_;
}

std::span<const std::span<std::byte>> SessionState::buffers(const Program& program) {
  const std::span<const Port> outputs = std::span(program.graph.outputs).last(bound_.size());
  for (std::size_t index = 0; const Bound& bound : bound_) {
    const Shape& planned = program.graph.values[outputs[index].value].shape;
    if (const std::size_t axis = bound.port.axis; bound.port.role == PortRole::cache && axis < planned.size())
      require_room(bound.shape[axis], planned[axis] - bound.shape[axis]);
    buffers_[index++] = {bound.next.data(), bound.next.size()};
  }
  return buffers_;
}

std::span<const Tensor> SessionState::advance(std::span<const Tensor> outputs) {
  const std::span<const Tensor> results = outputs.last(bound_.size());
  for (const Tensor* result = results.data(); const Bound& bound : bound_) {
    const Shape& shape = result->shape();
    bool fits = result->type() == bound.port.type && shape.size() == bound.shape.size();
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis)
      fits =
          shape[axis] == bound.shape[axis] || (bound.port.role == PortRole::cache && axis == bound.port.axis);
    if (!fits) {
      fail(ErrorCode::invalid_argument, "input ", quote(bound.port.name), " is ", bound.port.type, " ",
           bound.shape, ", but the output that is bound to it is ", result->type(), " ", shape);
    }
    ++result;
  }
  for (const Tensor* result = results.data(); Bound & bound : bound_) {
    std::swap(bound.current, bound.next);
    bound.shape = (result++)->shape();
  }
  positions_ = counts_inputs() ? positions_ + new_positions(inputs_[0].shape()) : longest_cache();
  return outputs.first(outputs.size() - bound_.size());
}

void SessionState::rewind(Index positions) {
  require(positions >= 0 && positions <= positions_, ErrorCode::invalid_argument,
          "cannot rewind to position ", positions, ", as the caches hold ", positions_);
  if (positions == 0) return reset();
  if (positions == positions_) return;
  for (const Bound& bound : bound_) {
    require(bound.port.role == PortRole::cache && bound.shape[bound.port.axis] == positions_,
            ErrorCode::unsupported, "cannot rewind to position ", positions, ", as input ",
            quote(bound.port.name), " does not keep every position");
  }
  for (Bound& bound : bound_) {
    const Index lines = count_between(bound.shape, 0, bound.port.axis);
    const auto line_bytes = [&] { return lines > 0 ? bound.tensor().bytes().size() / lines : 0; };
    const std::size_t before = line_bytes();
    bound.shape[bound.port.axis] = positions;
    const std::size_t after = line_bytes();
    for (Index line = 1; line < lines; ++line)
      std::memmove(bound.current.data() + line * after, bound.current.data() + line * before, after);
  }
  positions_ = positions;
}

void SessionState::reset() {
  positions_ = 0;
  for (Bound& bound : bound_) {
    if (bound.port.role == PortRole::cache) {
      bound.shape[bound.port.axis] = 0;
    } else {
      std::fill_n(bound.current.data(), bound.current.size(), std::byte{0});
    }
  }
}

const SessionState::Bound& SessionState::find_fixed(std::string_view input) const {
  for (const Bound& bound : bound_) {
    if (bound.port.name == input && bound.port.role == PortRole::state) return bound;
  }
  fail(ErrorCode::invalid_argument, "input ", quote(input), " is not bound to a state of fixed shape");
}

Tensor SessionState::copy_of(std::string_view input) const { return owning(find_fixed(input).tensor()); }

void SessionState::set(std::string_view input, const Tensor& value) {
  const Bound& bound = find_fixed(input);
  require(value.type() == bound.port.type && value.shape() == bound.shape &&
              value.bytes().size() == bound.current.size(),
          ErrorCode::invalid_argument, "the state of input ", quote(input), " must be ", bound.port.type, " ",
          bound.shape, ", not ", value.type(), " ", value.shape(), " in ", value.bytes().size(), " bytes");
  copy_to(value.bytes(), bound.current.data());
}

}  // namespace tilefold
