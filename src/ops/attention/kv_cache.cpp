// The KV cache: one that grows, for Attention, and one of fixed size, which TensorScatter updates.
#include "ops/attention/kv_cache.hpp"

#include <algorithm>
#include <cstring>

#include "ops/engines/convert.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {

KvCache::KvCache(OpContext& op, std::size_t current, std::size_t past, const View& heads)
    : current_(current), past_(past), type_(op.input(current).type), view_(heads), fresh_(heads) {
  Shape shape = heads.shape;
  if (op.has_input(past)) {
    const Shape& before = op.input(past).shape;
    require(op.input(past).type == type_, "a cache of ", op.input(past).type, " cannot take ", type_);
    require(before.size() == 4 && before == Shape{shape[0], shape[1], before[2], shape[3]}, "the cache ",
            before, " does not suit ", shape);
    shape[2] += before[2];
    old_ = op.input_view(past);
    view_ = planar_view(shape);
  }
  op.set_output(type_, shape, current);
  is_output_ = op.has_output(current);
}

void KvCache::prepare(KernelInfo& info) {
  View part = planar_view(view_.shape);
  if (old_) {
    part.shape = old_->shape;
    copies_.emplace_back(past_, StridedCopy(*old_, part, type_));
    part.offset = part.shape[2] * part.strides[2];
  }
  part.shape = fresh_.shape;
  if (old_ || is_output_) copies_.emplace_back(current_, StridedCopy(fresh_, part, type_));
  scratch_offset_ = info.scratch_bytes;
  if (old_ && !is_output_)
    info.scratch_bytes += static_cast<std::size_t>(round_up(view_.count(), 4)) * size_of(type_);
}

const std::byte* KvCache::update(const RunContext& run) const {
  std::byte* all = is_output_ ? run.outputs[current_] : run.workers.scratch<std::byte>(0) + scratch_offset_;
  for (const auto& [input, copy] : copies_) copy.run(run.inputs[input], all, run);
  return old_ ? all : run.inputs[current_];
}

Kernel tensor_scatter(OpContext& op) {
  const Value& cache = op.input(0);
  const Value& update = op.input(1);
  const std::size_t axis = resolve_axis(op.integer("axis", -2), cache.rank());
  const bool wraps = op.choice("mode", {"linear", "circular"}) == "circular";
  require(axis > 0, "attribute 'axis' must not name the batch");
  Shape expected = cache.shape;
  if (update.rank() == cache.rank()) expected[axis] = std::min(expected[axis], update.shape[axis]);
  require(update.type == cache.type && update.shape == expected, "cannot write ", update.type, " ",
          update.shape, " into ", cache.type, " ", cache.shape);
  const bool has_starts = op.has_input(2);
  require(!has_starts || (op.input(2).type == DataType::int64 && op.input(2).shape == Shape{cache.shape[0]}),
          "'write_indices' must hold an int64 for each batch");
  op.set_output(cache.type, cache.shape);
  if (op.shapes_only()) return {};

  const Index size = cache.shape[axis];
  const Index count = update.shape[axis];
  const Index lines = count_between(cache.shape, 0, axis);
  const Index lines_per_batch = lines / cache.shape[0];
  const std::size_t width = cache.byte_size() / static_cast<std::size_t>(lines * size);
  return [=, bytes = cache.byte_size()](const RunContext& run) {
    std::memcpy(run.outputs[0], run.inputs[0], bytes);
    for (Index line = 0; line < lines; ++line) {
      const std::int64_t start = has_starts ? run.input<std::int64_t>(2)[line / lines_per_batch] : 0;
      require(wraps || (start >= 0 && start <= size - count), "cannot write ", count, " positions at ", start,
              " in a cache of ", size);
      const auto first = static_cast<Index>(start % size) + size;
      for (Index i = 0; i < count; ++i) {
        std::memcpy(element_at(run.outputs[0], line * size + (first + i) % size, width),
                    element_at(run.inputs[1], line * count + i, width), width);
      }
    }
  };
}

}  // namespace tilefold::ops
