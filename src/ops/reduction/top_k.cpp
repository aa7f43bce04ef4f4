// TopK keeps a list of the best elements so far. Once it is full, few others can beat the worst of them.
#include <algorithm>
#include <cstring>

#include "ops/engines/ordering.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// The `count` lowest keys that are offered. Ties go to the earlier.
class Shortlist {
 public:
  /// A long list takes offers unsorted, until it has twice as many as it needs.
  static Index capacity(Index count, Index size) {
    return count <= few_ranked ? count : std::min(2 * count, size);
  }

  /// `memory` has room for twice the capacity.
  Shortlist(Ranked* memory, Index count, Index capacity)
      : items_(memory), count_(count), capacity_(capacity) {}

  /// The item that an offer must beat; null while any is taken.
  [[nodiscard]] const Ranked* worst() const { return is_full_ ? items_ + count_ - 1 : nullptr; }

  void offer(Ranked item) {
    if (is_full_ && item.key >= items_[count_ - 1].key) return;
    if (count_ <= few_ranked) {
      insert_sorted(items_, is_full_ ? count_ - 1 : size_++, item);
      is_full_ = size_ == count_;
      return;
    }
    items_[size_++] = item;
    if (size_ == capacity_) trim();
  }

  /// Sorts the list, after at least `count` offers.
  void trim() {
    if (is_full_ && size_ == count_) return;
    sort_ranked(items_, size_, items_ + capacity_);
    size_ = count_;
    is_full_ = true;
  }

 private:
  Ranked* items_;
  Index count_;
  Index capacity_;
  Index size_ = 0;
  bool is_full_ = false;
};

class TopK {
 public:
  TopK(OpContext& op, const Lines& lines, Index count, bool largest)
      : type_(op.input(0).type),
        width_(size_of(type_)),
        lines_(lines),
        count_(count),
        capacity_(Shortlist::capacity(count, lines.size)),
        largest_(largest),
        has_values_(op.has_output(0)),
        has_indices_(op.has_output(1)),
        lists_(op, 2 * capacity_) {}

  void operator()(const RunContext& run) const {
    const auto cycles = static_cast<double>(lines_.size + 100 * count_);
    run.workers.parallel_for(lines_.count(), cycles, [&](Range share, int worker) {
      Ranked* best = lists_.data(run, worker);
      Index outer = share.begin / lines_.inner;
      Index inner = share.begin % lines_.inner;
      for (Index line = share.begin; line < share.end; ++line) {
        const std::byte* x = element_at(run.inputs[0], outer * lines_.size * lines_.inner + inner, width_);
        if (type_ == DataType::float32 && lines_.size <= short_line &&
            lines_.size * count_ <= 4 * short_line) {
          select_from_short(reinterpret_cast<const float*>(x), best);
        } else {
          select(run.kernels, x, best);
        }
        write(run, x, best, outer * count_ * lines_.inner + inner);
        if (++inner < lines_.inner) continue;
        inner = 0;
        ++outer;
      }
    });
  }

 private:
  static constexpr Index short_line = 128;
  static constexpr Index longest_stretch = 512;

  /// Makes the best key the lowest.
  [[nodiscard]] Key flips() const { return largest_ ? ~Key{0} : 0; }

  /// In a short line most offers would be taken, unpredictably. So this has no branch, and makes a pass for
  /// each result over words that hold a key and a position. Those already taken wrap round to the top.
  void select_from_short(const float* x, Ranked* best) const {
    Key words[short_line];
    for (Index i = 0; i < lines_.size; ++i)
      words[i] = (key_of(x[i * lines_.inner]) ^ flips()) << 32 | static_cast<Key>(i);
    Key next = 0;
    for (Index rank = 0; rank < count_; ++rank, ++next) {
      Key gap = ~Key{0};
      for (Index i = 0; i < lines_.size; ++i) gap = std::min(gap, words[i] - next);
      next += gap;
      best[rank].position = static_cast<Index>(next & 0xffff);
    }
  }

  /// Takes longer and longer stretches, as the bound that their elements must pass rises ever more slowly.
  void select(const KernelTable& kernels, const std::byte* x, Ranked* best) const {
    Shortlist list(best, count_, capacity_);
    for (Index first = 0, length = 0; first < lines_.size; first += length) {
      length = std::min(std::clamp<Index>(first, 32, longest_stretch), lines_.size - first);
      if (type_ == DataType::float32 && list.worst() != nullptr) {
        offer_floats(kernels, reinterpret_cast<const float*>(x), {first, first + length}, list);
        continue;
      }
      Key keys[longest_stretch];
      read_keys(type_, element_at(x, first * lines_.inner, width_), lines_.inner,
                {keys, static_cast<std::size_t>(length)});
      for (Index i = 0; i < length; ++i) list.offer({keys[i] ^ flips(), first + i});
    }
    list.trim();
  }

  void offer_floats(const KernelTable& kernels, const float* line, Range stretch, Shortlist& list) const {
    float gathered[longest_stretch];
    const float* x = line + stretch.begin * lines_.inner;
    if (lines_.inner != 1) {
      widen<float>(type_, reinterpret_cast<const std::byte*>(x), lines_.inner,
                   {gathered, static_cast<std::size_t>(stretch.size())});
      x = gathered;
    }
    const float sign = largest_ ? 1 : -1;
    std::int32_t found[longest_stretch];
    const Index count = kernels.arrays.find_above(x, stretch.size(), sign,
                                                  sign * line[list.worst()->position * lines_.inner], found);
    for (Index i = 0; i < count; ++i) list.offer({key_of(x[found[i]]) ^ flips(), stretch.begin + found[i]});
  }

  void write(const RunContext& run, const std::byte* x, const Ranked* best, Index to) const {
    for (Index i = 0; i < count_; ++i, to += lines_.inner) {
      if (has_indices_) run.output<std::int64_t>(1)[to] = best[i].position;
      if (!has_values_) continue;
      const std::byte* from = element_at(x, best[i].position * lines_.inner, width_);
      std::byte* value = element_at(run.outputs[0], to, width_);
      // A constant size spares the commonest case a call.
      width_ == sizeof(float) ? std::memcpy(value, from, sizeof(float)) : std::memcpy(value, from, width_);
    }
  }

  DataType type_;
  std::size_t width_;
  Lines lines_;
  Index count_;
  Index capacity_;
  bool largest_;
  bool has_values_;
  bool has_indices_;
  Scratch<Ranked> lists_;
};

}  // namespace

Kernel top_k(OpContext& op) {
  const Value& input = op.input(0);
  const std::size_t axis = resolve_axis(op.integer("axis", -1), input.rank());
  const bool largest = op.flag("largest", true);
  op.ignore("sorted");  // they always are
  const Index count = op.opset() < 10 ? op.integer("k") : constant_integer(op, 1);
  const Lines lines(input.shape, axis);
  require(count >= 0 && count <= lines.size, "cannot take the top ", count, " of ", lines.size);
  Shape shape = input.shape;
  shape[axis] = count;
  op.set_output(input.type, shape);
  op.set_output(DataType::int64, shape, 1);
  if (op.shapes_only()) return {};
  return TopK(op, lines, count, largest);
}

}  // namespace tilefold::ops
