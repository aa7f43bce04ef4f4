// Lets one loop serve every element type: planar operands appear as plain arrays of the type it computes in.
#pragma once

#include "ops/context.hpp"
#include "ops/engines/convert.hpp"

namespace tilefold {

/// As `with_wide_type`, but float32 stays as it is, and so is used in place.
template <class Visit>
auto with_working_type(DataType type, const Visit& visit) {
  return type == DataType::float32 ? visit(float{}) : with_wide_type(type, visit);
}

/// An array in each worker's scratch memory.
template <class T>
class Scratch {
 public:
  Scratch(OpContext& op, Index count) : offset_(op.info.scratch_bytes) {
    op.info.scratch_bytes += static_cast<std::size_t>(checked_product({round_up(count, 16), sizeof(T)}));
  }

  [[nodiscard]] T* data(const RunContext& run, int worker = 0) const {
    return reinterpret_cast<T*>(run.workers.scratch<std::byte>(worker) + offset_);
  }

 private:
  std::size_t offset_;
};

/// An input, converted in the first worker's scratch memory unless it is a T already.
template <class T>
class Source {
 public:
  Source(OpContext& op, std::size_t index);

  /// Null if the input is omitted.
  [[nodiscard]] const T* read(const RunContext& run) const;

 private:
  std::size_t index_;
  DataType type_;
  Index count_;  ///< to convert
  Scratch<T> copy_;
};

/// An output, which `commit` converts unless it is a T already. It can be written even if nothing reads it.
template <class T>
class Sink {
 public:
  Sink(OpContext& op, std::size_t index, Index count);
  explicit Sink(OpContext& op) : Sink(op, 0, op.output().count()) {}

  [[nodiscard]] T* data(const RunContext& run) const;
  void commit(const RunContext& run) const;

 private:
  std::size_t index_;
  DataType type_;
  Index count_;
  Scratch<T> draft_;
};

/// A planar tensor as `outer` by `size` by `inner`, for operators that work along the middle.
struct Lines {
  Lines(const Shape& shape, std::size_t axis) : Lines(shape, axis, axis + 1) {}
  Lines(const Shape& shape, std::size_t begin, std::size_t end);

  [[nodiscard]] Index count() const { return outer * inner; }
  /// Where a line begins, in a tensor whose lines are `length` long. Its elements are `inner` apart.
  [[nodiscard]] Index start(Index line, Index length) const {
    return line / inner * length * inner + line % inner;
  }
  [[nodiscard]] Index start(Index line) const { return start(line, size); }

  Index outer;
  Index size;
  Index inner;
};

/// A constant's elements.
template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  std::vector<T> values(tensor.bytes().size() / size_of(tensor.type()));
  widen(tensor.type(), tensor.bytes().data(), 1, std::span(values));
  return values;
}

/// These throw unless the input is floating-point; int32 or int64; of one element; of so many axes.
const Value& real_input(const OpContext& op, std::size_t index);
const Value& index_input(const OpContext& op, std::size_t index);
const Value& scalar_input(const OpContext& op, std::size_t index);
void require_rank(const Value& input, std::size_t least, std::size_t most = max_rank);
void require_shape(const Value& input, const Shape& shape);

/// Throws `NeedsData` unless the input is constant.
Index constant_integer(const OpContext& op, std::size_t index);
/// An attribute that holds one of ONNX's element types.
DataType type_attribute(OpContext& op, std::string_view name, DataType otherwise = DataType::undefined);
/// Counts a negative index from the end. Throws if it is out of range.
Index checked_index(std::int64_t index, Index size);

}  // namespace tilefold
