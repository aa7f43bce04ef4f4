#include "ops/engines/staging.hpp"

namespace tilefold {

template <class T>
Source<T>::Source(OpContext& op, std::size_t index)
    : index_(index),
      type_(op.has_input(index) ? op.input(index).type : DataType::undefined),
      count_(op.has_input(index) && type_ != data_type_of<T> ? op.input(index).count() : 0),
      copy_(op, count_) {}

template <class T>
const T* Source<T>::read(const RunContext& run) const {
  if (type_ == DataType::undefined) return nullptr;
  if (count_ == 0) return run.input<T>(index_);
  widen<T>(type_, run.inputs[index_], 1, {copy_.data(run), static_cast<std::size_t>(count_)});
  return copy_.data(run);
}

template <class T>
Sink<T>::Sink(OpContext& op, std::size_t index, Index count)
    : index_(index),
      type_(op.has_output(index) ? op.output(index).type : DataType::undefined),
      count_(count),
      draft_(op, type_ == data_type_of<T> ? 0 : count) {}

template <class T>
T* Sink<T>::data(const RunContext& run) const {
  return type_ == data_type_of<T> ? run.output<T>(index_) : draft_.data(run);
}

template <class T>
void Sink<T>::commit(const RunContext& run) const {
  if (type_ == data_type_of<T> || type_ == DataType::undefined) return;
  narrow<T>({draft_.data(run), static_cast<std::size_t>(count_)}, type_, run.outputs[index_], 1);
}

template class Source<float>;
template class Source<double>;
template class Source<std::int64_t>;
template class Source<std::uint64_t>;
template class Sink<float>;
template class Sink<double>;
template class Sink<std::int64_t>;
template class Sink<std::uint64_t>;

Lines::Lines(const Shape& shape, std::size_t begin, std::size_t end)
    : outer(count_between(shape, 0, begin)),
      size(count_between(shape, begin, end)),
      inner(count_between(shape, end, shape.size())) {}

const Value& real_input(const OpContext& op, std::size_t index) {
  const Value& input = op.input(index);
  if (!is_floating(input.type))
    fail("input ", quote(input.name), " must be floating-point, not ", input.type);
  return input;
}

const Value& index_input(const OpContext& op, std::size_t index) {
  const Value& input = op.input(index);
  if (input.type != DataType::int64 && input.type != DataType::int32) {
    fail("input ", quote(input.name), " must be int64 or int32, not ", input.type);
  }
  return input;
}

const Value& scalar_input(const OpContext& op, std::size_t index) {
  const Value& input = op.input(index);
  if (input.count() != 1) fail("input ", quote(input.name), " must have one element, but is ", input.shape);
  return input;
}

void require_rank(const Value& input, std::size_t least, std::size_t most) {
  if (input.rank() >= least && input.rank() <= most) return;
  const char* bound = least == most ? "" : input.rank() < least ? "at least " : "at most ";
  fail("input ", quote(input.name), " must have ", bound, input.rank() < least ? least : most,
       " axes, but is ", input.shape);
}

void require_shape(const Value& input, const Shape& shape) {
  if (input.shape != shape)
    fail("input ", quote(input.name), " must have the shape ", shape, ", but is ", input.shape);
}

Index constant_integer(const OpContext& op, std::size_t index) {
  scalar_input(op, index);
  return op.constant_integers(index)[0];
}

DataType type_attribute(OpContext& op, std::string_view name, DataType otherwise) {
  const bool optional = otherwise != DataType::undefined;
  const Index code = optional ? op.integer(name, 0) : op.integer(name);
  if (optional && code == 0) return otherwise;
  const auto type = static_cast<DataType>(code & 0xff);
  require(static_cast<Index>(type) == code && size_of(type) != 0, ErrorCode::unsupported, "attribute '", name,
          "': ONNX element type ", code, " is not supported");
  return type;
}

Index checked_index(std::int64_t index, Index size) {
  require(index >= -size && index < size, "index ", index, " is out of range for an axis of ", size);
  return static_cast<Index>(index < 0 ? index + size : index);
}

}  // namespace tilefold
