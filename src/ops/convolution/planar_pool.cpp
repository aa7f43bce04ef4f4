#include "ops/convolution/planar_pool.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory_account.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold {
namespace {

/// One channel of one image. Fewer axes than three are the last of them.
class Volume {
 public:
  Volume(std::vector<AxisFootprint> axes, bool counts_padding) : axes_(std::move(axes)) {
    axes_.insert(axes_.begin(), 3 - axes_.size(), {});
    for (std::size_t i = 0; i < 3; ++i) {
      require_room(axes_[i].outputs, sizeof(Stretch));
      for (Index at = 0; at < axes_[i].outputs; ++at)
        windows_[i].push_back(window_at(axes_[i], at, counts_padding));
    }
  }

  using Box = std::array<Stretch, 3>;

  [[nodiscard]] Index inputs() const { return axes_[0].inputs * axes_[1].inputs * axes_[2].inputs; }
  [[nodiscard]] Index outputs() const { return axes_[0].outputs * axes_[1].outputs * axes_[2].outputs; }

  template <class Visit>
  void for_each_box(const Visit& visit) const {
    for (const Stretch& z : windows_[0]) {
      for (const Stretch& y : windows_[1]) {
        for (const Stretch& x : windows_[2]) visit(Box{z, y, x});
      }
    }
  }

  template <class Visit>
  void for_each_tap(const Box& box, const Visit& visit) const {
    const auto at = [&](std::size_t axis, Index tap) {
      return box[axis].first_input + tap * axes_[axis].window.dilation;
    };
    for (Index z = 0; z < box[0].taps; ++z) {
      for (Index y = 0; y < box[1].taps; ++y) {
        const Index row = (at(0, z) * axes_[1].inputs + at(1, y)) * axes_[2].inputs;
        for (Index x = 0; x < box[2].taps; ++x) visit(row + at(2, x));
      }
    }
  }

  [[nodiscard]] Index column_major(Index position) const {
    const Index row = position / axes_[2].inputs;
    return (position % axes_[2].inputs * axes_[1].inputs + row % axes_[1].inputs) * axes_[0].inputs +
           row / axes_[1].inputs;
  }

 private:
  std::vector<AxisFootprint> axes_;
  std::array<std::vector<Stretch>, 3> windows_;
};

template <class T>
Index position_of_largest(const Volume& volume, const Volume::Box& box, const T* x) {
  Index best = -1;
  volume.for_each_tap(box, [&](Index i) {
    if (best < 0 || x[i] > x[best] || (std::isnan(x[i]) && !std::isnan(x[best]))) best = i;
  });
  return best;
}

template <class T>
double summarize(const Volume& volume, const Volume::Box& box, const Pooling& pooling, const T* x) {
  const bool averages = pooling.kind == Pooling::Kind::average;
  double total = 0;
  volume.for_each_tap(box, [&](Index i) {
    const double value = x[i];
    if (averages)
      total += value;
    else
      total += pooling.p == 2 ? value * value : std::pow(std::abs(value), pooling.p);
  });
  if (!averages) return std::pow(total, 1 / pooling.p);
  double divisor = 1;
  for (const Stretch& side : box) divisor *= static_cast<double>(side.divisor);
  return total / divisor;
}

template <class T>
Kernel pool_as(OpContext& op, const Pooling& pooling, const Volume& volume, double taps) {
  const Index planes = count_between(op.input(0).shape, 0, 2);
  const Source<T> source(op, 0);
  const Sink<T> output(op, 0, planes * volume.outputs());
  return [=, has_indices = op.has_output(1)](const RunContext& run) {
    const T* images = source.read(run);
    T* y = output.data(run);
    run.workers.parallel_for(planes, 3 * taps * static_cast<double>(volume.outputs()), [&](Range share, int) {
      Index next = share.begin * volume.outputs();
      for (Index plane = share.begin; plane < share.end; ++plane) {
        const T* x = images + plane * volume.inputs();
        volume.for_each_box([&](const Volume::Box& box) {
          if (pooling.kind != Pooling::Kind::max) {
            y[next++] = static_cast<T>(summarize(volume, box, pooling, x));
            return;
          }
          const Index best = position_of_largest(volume, box, x);
          if (has_indices) {
            run.output<std::int64_t>(1)[next] =
                plane * volume.inputs() + (pooling.column_major ? volume.column_major(best) : best);
          }
          y[next++] = x[best];
        });
      }
    });
    output.commit(run);
  };
}

}  // namespace

Stretch window_at(const AxisFootprint& axis, Index output, bool counts_padding) {
  const Window& window = axis.window;
  const Range taps = taps_inside(window, axis.inputs, output);
  require(taps.size() > 0, ErrorCode::unsupported,
          "a window that lies wholly in the padding is not supported");
  return {output, 1, input_position(window, output, taps.begin), taps.size(),
          counts_padding ? taps_inside(window, axis.inputs + window.pad_end, output).end : taps.size()};
}

std::vector<Stretch> stretches_of(const AxisFootprint& axis, bool counts_padding, bool merge) {
  require_room(axis.outputs, sizeof(Stretch));
  std::vector<Stretch> stretches;
  for (Index output = 0; output < axis.outputs; ++output) {
    const Stretch next = window_at(axis, output, counts_padding);
    Stretch* last = merge && output > 0 ? &stretches.back() : nullptr;
    if (last != nullptr && last->taps == next.taps && last->divisor == next.divisor &&
        last->first_input + last->outputs * axis.window.stride == next.first_input) {
      ++last->outputs;
    } else {
      stretches.push_back(next);
    }
  }
  return stretches;
}

Kernel planar_pool(OpContext& op, const Pooling& pooling, const Shape& kernel) {
  const Value& input = op.input(0);
  const bool is_max = pooling.kind == Pooling::Kind::max;
  if (!is_max || size_of(input.type) > 1) real_input(op, 0);
  require_rank(input, 3, 5);
  const std::vector<AxisFootprint> axes = read_sliding_axes(op, kernel, op.flag("ceil_mode"));
  Shape shape{input.shape[0], input.shape[1]};
  for (const AxisFootprint& axis : axes) shape.push_back(axis.outputs);
  op.traits.layout = Layout::planar;
  op.set_output(input.type, shape);
  if (is_max) op.set_output(DataType::int64, shape, 1);
  if (op.shapes_only()) return {};

  const Volume volume(axes, pooling.counts_padding);
  const auto taps = static_cast<double>(checked_product(kernel));
  return input.type == DataType::float64 ? pool_as<double>(op, pooling, volume, taps)
                                         : pool_as<float>(op, pooling, volume, taps);
}

}  // namespace tilefold
