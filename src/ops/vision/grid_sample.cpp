// Sampling an image at positions that come as data.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

enum class Padding : std::uint8_t { zeros, border, reflection };

struct Sampling {
  int taps;  ///< along each axis: 1, 2 or 4
  Padding padding;
  bool align_corners;
};

/// The pixels that one output blends.
template <class T>
struct Blend {
  static constexpr std::size_t most = 64;

  std::size_t count = 0;
  std::array<const T*, most> pixels;
  std::array<T, most> weights;
};

template <class T>
T weight_at(int taps, T distance) {
  constexpr T a = -0.75F;
  const T d = std::abs(distance);
  if (taps == 1) return 1;
  if (taps == 2) return 1 - d;
  // In factors, which keep their digits near the zeros at 1 and 2.
  return d <= 1 ? (d - 1) * (((a + 2) * d - 1) * d - 1) : a * (d - 1) * (d - 2) * (d - 2);
}

/// Nothing where the padding is zeros.
std::optional<Index> within(const Sampling& sampling, Index position, Index size) {
  if (position >= 0 && position < size) return position;
  if (sampling.padding == Padding::zeros) return {};
  if (sampling.padding == Padding::border || size == 1) return std::clamp<Index>(position, 0, size - 1);
  const Index period = 2 * (sampling.align_corners ? size - 1 : size);
  const Index phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (sampling.align_corners ? 0 : 1);
}

/// Splits each of the pixels so far into its taps along one more axis. A NaN coordinate gives NaN.
template <class T>
void add_axis(const Sampling& sampling, T coordinate, Index size, Index stride, const Blend<T>& from,
              Blend<T>& to) {
  constexpr auto far = static_cast<T>(max_size);
  const auto extent = static_cast<T>(size);
  const bool is_nan = std::isnan(coordinate);
  const T exact =
      sampling.align_corners ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2;
  const T x = std::isnan(exact) ? T{} : std::clamp(exact, -far, far);
  const T base = sampling.taps == 1 ? std::nearbyint(x) : std::floor(x);
  to.count = 0;
  for (int tap = 0; tap < sampling.taps; ++tap) {
    const int shift = sampling.taps == 4 ? tap - 1 : tap;
    const std::optional<Index> position = within(sampling, static_cast<Index>(base) + shift, size);
    if (!position) continue;
    const T weight = is_nan ? coordinate : weight_at(sampling.taps, x - base - static_cast<T>(shift));
    for (std::size_t i = 0; i < from.count; ++i, ++to.count) {
      to.pixels[to.count] = from.pixels[i] + *position * stride;
      to.weights[to.count] = from.weights[i] * weight;
    }
  }
}

/// The pixels around one point of the grid. The two blends take turns as each axis is added.
template <class T>
const Blend<T>& blend_at(const Sampling& sampling, const View& image, const T* pixels, const T* coordinate,
                         std::array<Blend<T>, 2>& blends) {
  const std::size_t axes = image.rank() - 2;
  blends[0].count = 1;
  blends[0].pixels[0] = pixels;
  blends[0].weights[0] = 1;
  for (std::size_t i = 0; i < axes; ++i) {
    const std::size_t axis = axes + 1 - i;  // the grid lists the innermost first
    add_axis(sampling, coordinate[i], image.shape[axis], image.strides[axis], blends[i % 2],
             blends[1 - i % 2]);
  }
  return blends[axes % 2];
}

Kernel sample_floats(OpContext& op, const Sampling& sampling, Index points) {
  return [=, source = Source<float>(op, 1), image = op.input_view(0), axes = op.input(1).shape.back(),
          y_stride = required_pixel_stride(op.output())](const RunContext& run) {
    const float* coordinates = source.read(run);
    const Index channels = image.shape[1];
    run.workers.parallel_for(
        image.shape[0] * points, static_cast<double>(100 + channels), [&](Range share, int) {
          std::array<Blend<float>, 2> blends{};
          for (Index point = share.begin; point < share.end; ++point) {
            const Blend<float>& blend =
                blend_at(sampling, image, run.input(0) + point / points * image.strides[0],
                         coordinates + point * axes, blends);
            float* y = run.output() + point * y_stride;
            if (blend.count == 0)
              std::fill_n(y, channels, 0.0F);
            else
              run.kernels.blend(blend.pixels.data(), blend.weights.data(), static_cast<Index>(blend.count), y,
                                channels);
          }
        });
  };
}

/// For planar images of float64 or of integers.
Kernel sample_doubles(OpContext& op, const Sampling& sampling, Index points) {
  const Source<double> image_source(op, 0);
  const Source<double> grid_source(op, 1);
  return [=, output = Sink<double>(op), image = planar_view(op.input(0).shape),
          axes = op.input(1).shape.back()](const RunContext& run) {
    const double* x = image_source.read(run);
    const double* coordinates = grid_source.read(run);
    const Index channels = image.shape[1];
    std::array<Blend<double>, 2> blends{};
    for (Index point = 0; point < image.shape[0] * points; ++point) {
      const Blend<double>& blend = blend_at(sampling, image, x + point / points * image.strides[0],
                                            coordinates + point * axes, blends);
      double* y = output.data(run) + point / points * channels * points + point % points;
      for (Index channel = 0; channel < channels; ++channel) {
        double sum = 0;
        for (std::size_t i = 0; i < blend.count; ++i)
          sum += blend.weights[i] * blend.pixels[i][channel * image.strides[1]];
        y[channel * points] = sum;
      }
    }
    output.commit(run);
  };
}

Sampling read_sampling(OpContext& op) {
  const std::string_view mode = op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  Sampling sampling{2, Padding::zeros, op.flag("align_corners")};
  if (!mode.ends_with("linear")) sampling.taps = mode == "nearest" ? 1 : 4;
  if (padding != "zeros") sampling.padding = padding == "border" ? Padding::border : Padding::reflection;
  return sampling;
}

double grid_coordinate(Index position, Index size, bool align_corners) {
  const auto steps = static_cast<double>(align_corners ? size - 1 : size);
  return size == 1 ? 0 : static_cast<double>(2 * position + 1 - size) / steps;
}

}  // namespace

Kernel grid_sample(OpContext& op) {
  const Value& input = is_floating(op.input(0).type) ? layer_input(op, 0) : op.input(0);
  const Value& grid = real_input(op, 1);
  const Sampling sampling = read_sampling(op);
  require_rank(input, 3, 5);
  const std::size_t axes = input.rank() - 2;
  require(grid.rank() == input.rank() && grid.shape[0] == input.shape[0] &&
              grid.shape.back() == static_cast<Index>(axes),
          "a grid of ", grid.shape, " does not suit an input of ", input.shape);
  Shape shape(grid.shape.begin(), grid.shape.end() - 1);
  shape.insert(shape.begin() + 1, input.shape[1]);
  op.set_output(input.type, shape);
  if (input.type != DataType::float32) op.traits.layout = Layout::planar;
  if (op.shapes_only()) return {};

  require(input.count() > 0, "the image is empty");
  const Index points = count_between(shape, 2, shape.size());
  return input.type == DataType::float32 ? sample_floats(op, sampling, points)
                                         : sample_doubles(op, sampling, points);
}

Kernel affine_grid(OpContext& op) {
  const Value& theta = real_input(op, 0);
  const bool align_corners = op.flag("align_corners");
  Shape shape = op.constant_integers(1);
  require(shape.size() == 4 || shape.size() == 5, "'size' must have 4 or 5 entries");
  const Shape sizes(shape.rbegin(), shape.rend() - 2);  // the innermost first
  const Index axes = std::ssize(sizes);
  require_shape(theta, {shape[0], axes, axes + 1});
  shape.erase(shape.begin() + 1);
  shape.push_back(axes);
  op.set_output(theta.type, shape);
  if (op.shapes_only()) return {};

  return [=, source = Source<double>(op, 0), output = Sink<double>(op), batch = shape[0],
          points = checked_product(sizes)](const RunContext& run) {
    const double* matrices = source.read(run);
    double* y = output.data(run);
    for (Index point = 0; point < batch * points; ++point, y += axes) {
      const double* matrix = matrices + point / points * axes * (axes + 1);
      for (Index row = 0; row < axes; ++row) y[row] = matrix[row * (axes + 1) + axes];
      Index rest = point;
      for (const Index size : sizes) {
        const double coordinate = grid_coordinate(rest % size, size, align_corners);
        for (Index row = 0; row < axes; ++row) y[row] += matrix[row * (axes + 1)] * coordinate;
        rest /= size;
        ++matrix;
      }
    }
    output.commit(run);
  };
}

}  // namespace tilefold::ops
