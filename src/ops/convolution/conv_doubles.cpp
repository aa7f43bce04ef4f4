// Convolutions in float64: their definitions as plain loops over planar operands.
#include <algorithm>
#include <cmath>

#include "ops/convolution/conv_volume.hpp"

namespace tilefold::ops {
namespace {

using Point = std::array<Index, 3>;
using Axes = std::array<AxisFootprint, 3>;
using Side = Index AxisFootprint::*;

/// One weight, between a plane of the input and a plane of the output.
struct Tap {
  Index image;
  Index channel;  ///< of the input
  Index index;    ///< within the filter
  double weight;
  const double* x;
  double* y;
};
using AddTap = SharedFunction<void(const RunContext&, const Tap&)>;

/// Where a tap lies when the window is at a pixel of one side.
Point position_of(const Axes& axes, Side side, Index pixel, Index tap) {
  Point point{};
  for (std::size_t axis = 3; axis-- > 0; pixel /= axes[axis].*side, tap /= axes[axis].window.size) {
    point[axis] = input_position(axes[axis].window, pixel % (axes[axis].*side), tap % axes[axis].window.size);
  }
  return point;
}

/// -1 outside the image.
Index pixel_at(const Axes& axes, Side side, const Point& point) {
  Index pixel = 0;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (!inside(point[axis], axes[axis].*side)) return -1;
    pixel = pixel * (axes[axis].*side) + point[axis];
  }
  return pixel;
}

/// Calls `visit(pixel, under)` for each pixel of one side whose tap lies on a pixel of the other side.
void for_each_pair(const Axes& axes, Side side, Side other, Index tap,
                   FunctionRef<void(Index, Index)> visit) {
  const Index width = axes[2].*side;
  for (Index row = 0; row < axes[0].*side * (axes[1].*side); ++row) {
    Point point = position_of(axes, side, row * width, tap);
    for (Index column = 0; column < width; ++column, point[2] += axes[2].window.stride) {
      if (const Index under = pixel_at(axes, other, point); under >= 0) visit(row * width + column, under);
    }
  }
}

Kernel sum_taps(OpContext& op, const VolumeProblem& problem, std::size_t bias_input, bool transposed,
                AddTap add) {
  const double products = static_cast<double>(transposed ? problem.in_pixels() : problem.out_pixels()) *
                          static_cast<double>(problem.taps() * problem.group_inputs());
  const Index planes = problem.batch * problem.out_channels;
  op.info.flops = 2 * products * static_cast<double>(planes);
  return [=, add = std::move(add), has_bias = op.has_input(bias_input)](const RunContext& run) {
    const Index inputs = problem.group_inputs();
    const Index outputs = problem.group_outputs();
    run.workers.parallel_for(planes, 10 * products, [&](Range share, int) {
      for (Index plane = share.begin; plane < share.end; ++plane) {
        const Index image = plane / problem.out_channels;
        const Index output = plane % problem.out_channels;
        double* y = run.output<double>() + plane * problem.out_pixels();
        std::fill_n(y, problem.out_pixels(), 0.0);
        for (Index input = 0; input < inputs; ++input) {
          const Index channel = output / outputs * inputs + input;
          const Index filter = transposed ? channel * outputs + output % outputs : output * inputs + input;
          const double* x =
              run.input<double>(0) + (image * problem.in_channels + channel) * problem.in_pixels();
          for (Index tap = 0; tap < problem.taps(); ++tap)
            add(run, {image, channel, tap, run.input<double>(1)[filter * problem.taps() + tap], x, y});
        }
        for (Index i = 0; has_bias && i < problem.out_pixels(); ++i)
          y[i] += run.input<double>(bias_input)[output];
      }
    });
  };
}

/// Interpolates between the pixels around a point, after it has been moved by these distances.
double displaced_sample(const VolumeProblem& problem, const double* x, Point point, const double* distances) {
  const std::size_t first_axis = 3 - problem.rank;
  std::array<double, 3> fractions{};
  for (std::size_t axis = first_axis; axis < 3; ++axis, distances += problem.out_pixels()) {
    if (!(std::abs(*distances) < static_cast<double>(max_size))) return 0;
    point[axis] += static_cast<Index>(std::floor(*distances));
    fractions[axis] = *distances - std::floor(*distances);
  }
  double sum = 0;
  for (unsigned corner = 0; corner < 1U << problem.rank; ++corner) {
    Point at = point;
    double weight = 1;
    for (std::size_t axis = first_axis; axis < 3; ++axis) {
      const bool upper = (corner >> (axis - first_axis)) % 2 != 0;
      at[axis] += upper ? 1 : 0;
      weight *= upper ? fractions[axis] : 1 - fractions[axis];
    }
    if (const Index pixel = pixel_at(problem.axes, &AxisFootprint::inputs, at); pixel >= 0)
      sum += weight * x[pixel];
  }
  return sum;
}

}  // namespace

Kernel convolve_doubles(OpContext& op, const VolumeProblem& problem, bool transposed) {
  const Side side = transposed ? &AxisFootprint::inputs : &AxisFootprint::outputs;
  const Side other = transposed ? &AxisFootprint::outputs : &AxisFootprint::inputs;
  return sum_taps(op, problem, 2, transposed, [=, axes = problem.axes](const RunContext&, const Tap& tap) {
    for_each_pair(axes, side, other, tap.index, [&](Index pixel, Index under) {
      tap.y[transposed ? under : pixel] += tap.weight * tap.x[transposed ? pixel : under];
    });
  });
}

Kernel deform_doubles(OpContext& op, const VolumeProblem& problem, Index offset_groups) {
  return sum_taps(
      op, problem, 3, false, [=, masked = op.has_input(4)](const RunContext& run, const Tap& tap) {
        const Index pixels = problem.out_pixels();
        const Index group = tap.channel / (problem.in_channels / offset_groups);
        const Index plane = (tap.image * offset_groups + group) * problem.taps() + tap.index;
        const double* distances = run.input<double>(2) + plane * static_cast<Index>(problem.rank) * pixels;
        for (Index pixel = 0; pixel < pixels; ++pixel) {
          const Point point = position_of(problem.axes, &AxisFootprint::outputs, pixel, tap.index);
          const double factor = masked ? run.input<double>(4)[plane * pixels + pixel] : 1;
          tap.y[pixel] += tap.weight * factor * displaced_sample(problem, tap.x, point, distances + pixel);
        }
      });
}

}  // namespace tilefold::ops
