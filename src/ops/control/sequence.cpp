// The operators on sequences and optionals, as they run. Where it can, passes/infer/known_sequences.hpp
// replaces them with plain ones.
#include "ops/control/sequence.hpp"

#include <algorithm>

#include "core/memory_account.hpp"
#include "core/ranges.hpp"
#include "graph/containers.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/sequence_parts.hpp"

namespace tilefold::ops {
namespace {

/// Counts a negative position from the end. `last` is the largest allowed, and the default.
Index read_position(const OpContext& op, std::size_t input, Index size, Index last) {
  const Index given = op.has_input(input) ? constant_integer(op, input) : last;
  const Index position = given < 0 ? given + size : given;
  require(position >= 0 && position <= last, "position ", given, " is out of range for a sequence of ", size);
  return position;
}

/// A new tensor that `fill` writes.
Tensor filled(DataType type, const Shape& shape, FunctionRef<void(std::byte*)> fill) {
  Value value;
  value.set_shape(type, shape);
  const auto buffer = std::make_shared<const Buffer>(value.byte_size());
  if (value.count() > 0) fill(buffer->data());
  return {type, shape, {buffer->data(), buffer->size()}, buffer};
}

/// Keeps containers out of plans, which sessions share.
void require_running(const OpContext& op) {
  if (!op.is_running()) throw NeedsData();
}

Kernel give(OpContext& op, const Sequence& sequence) {
  op.set_constant(sequence.as_tensor());
  return {};
}

}  // namespace

Sequence::Sequence(DataType type) : shared_(std::make_shared<Shared>(Shared{type, {}})) {}

Sequence::Sequence(const OpContext& op, std::size_t input) {
  const Value& value = op.any_input(input);
  if (value.type != sequence_type) fail("input ", quote(value.name), " must be a sequence");
  shared_ = std::static_pointer_cast<Shared>(std::const_pointer_cast<void>(op.any_constant(input).owner()));
  size_ = value.shape[0];
}

void Sequence::unshare() {
  const auto first = shared_->items.begin();
  shared_ = std::make_shared<Shared>(Shared{shared_->type, {first, first + size_}});
}

void Sequence::insert(Index position, const Tensor& item) {
  require(!is_container(item.type()), "a sequence can hold only tensors");
  require(shared_->type == item.type() || shared_->type == DataType::undefined, "a sequence of ",
          shared_->type, " cannot hold ", item.type());
  require_room(size_ + 1, sizeof(Tensor));
  if (position != std::ssize(shared_->items) || shared_->type != item.type()) unshare();
  shared_->type = item.type();
  shared_->items.insert(shared_->items.begin() + position, owning(item));
  ++size_;
}

void Sequence::erase(Index position) {
  unshare();
  shared_->items.erase(shared_->items.begin() + position);
  --size_;
}

Tensor Sequence::as_tensor() const { return {sequence_type, {size_}, {}, shared_}; }

Kernel sequence_empty(OpContext& op) {
  const DataType type = type_attribute(op, "dtype", DataType::float32);
  require_running(op);
  // PyTorch leaves the default where it does not know the type, so the first item has the last word.
  return give(op, Sequence(type == DataType::float32 ? DataType::undefined : type));
}

Kernel sequence_construct(OpContext& op) {
  require_running(op);
  Sequence sequence(op.input(0).type);
  for (std::size_t index = 0; index < op.input_count(); ++index) sequence.append(op.constant(index));
  return give(op, sequence);
}

Kernel sequence_insert(OpContext& op) {
  Sequence sequence(op, 0);
  sequence.insert(read_position(op, 2, sequence.size(), sequence.size()), op.constant(1));
  return give(op, sequence);
}

Kernel sequence_erase(OpContext& op) {
  Sequence sequence(op, 0);
  sequence.erase(read_position(op, 1, sequence.size(), sequence.size() - 1));
  return give(op, sequence);
}

Kernel sequence_at(OpContext& op) {
  const Sequence sequence(op, 0);
  require(op.has_input(1), "input 1 is missing");
  op.set_constant(sequence[read_position(op, 1, sequence.size(), sequence.size() - 1)]);
  return {};
}

Kernel sequence_length(OpContext& op) {
  op.set_constant(Tensor::own({}, std::vector<std::int64_t>{Sequence(op, 0).size()}));
  return {};
}

Kernel split_to_sequence(OpContext& op) {
  const SequenceParts parts = read_sequence_parts(op);
  require_running(op);
  const Tensor& whole = op.constant(0);
  const Lines lines(whole.shape(), parts.axis);
  const Index step = lines.inner * static_cast<Index>(size_of(whole.type()));
  Sequence sequence(whole.type());
  Index start = 0;
  for (const Index size : parts.sizes) {
    sequence.append(filled(whole.type(), parts.shape_of(whole.shape(), size), [&](std::byte* to) {
      for (Index outer = 0; outer < lines.outer; ++outer)
        to = std::copy_n(whole.bytes().data() + (outer * lines.size + start) * step, size * step, to);
    }));
    start += size;
  }
  return give(op, sequence);
}

Kernel concat_from_sequence(OpContext& op) {
  const Sequence sequence(op, 0);
  require(sequence.size() > 0, "the sequence is empty");
  const bool stacks = op.flag("new_axis");
  const Shape first = sequence[0].shape();
  const std::size_t axis = resolve_axis(op.integer("axis"), first.size() + (stacks ? 1 : 0));

  Shape shape = first;
  if (stacks) shape.insert(shape.begin() + static_cast<Index>(axis), 0);
  shape[axis] = 0;
  std::vector<std::span<const std::byte>> items;
  for (Index position = 0; position < sequence.size(); ++position) {
    const Tensor item = sequence[position];
    Shape expected = first;
    if (!stacks && item.shape().size() == first.size()) expected[axis] = item.shape()[axis];
    require(item.shape() == expected, "cannot join ", first, " and ", item.shape(), " along axis ", axis);
    shape[axis] += stacks ? 1 : expected[axis];
    require(shape[axis] <= max_size, "the result is too large");
    items.push_back(item.bytes());
  }
  op.set_constant(filled(sequence[0].type(), shape, [&](std::byte* to) {
    const auto blocks = static_cast<std::size_t>(count_between(shape, 0, axis));
    for (std::size_t block = 0; block < blocks; ++block) {
      for (const std::span<const std::byte> item : items)
        to = copy_to(item.subspan(block * (item.size() / blocks), item.size() / blocks), to);
    }
  }));
  return {};
}

Kernel make_optional(OpContext& op) {
  op.ignore("type");
  if (op.has_input(0)) return identity(op);
  require_running(op);
  op.set_constant({empty_optional_type, {}, {}});
  return {};
}

Kernel optional_has_element(OpContext& op) {
  op.set_constant(
      scalar_of(DataType::boolean, op.has_input(0) && op.any_input(0).type != empty_optional_type ? 1 : 0));
  return {};
}

Kernel optional_get_element(OpContext& op) {
  require(op.any_input(0).type != empty_optional_type, "the optional is empty");
  return identity(op);
}

}  // namespace tilefold::ops
