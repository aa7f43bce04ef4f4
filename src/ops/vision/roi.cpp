// Operators that pool regions of interest into bins, on channels-last images.
#include <algorithm>
#include <cmath>

#include "ops/engines/combine.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {

/// What both operators know once they are planned.
struct Regions {
  View image;
  Index count;
  Index rows;  ///< of bins
  Index columns;
  float scale;
  Index output_stride = 0;

  [[nodiscard]] Index channels() const { return image.shape[1]; }

  /// Keeps later arithmetic in range.
  template <class T>
  void check_box(const T* corners) const {
    for (const T corner : std::span(corners, 4)) {
      require(std::abs(corner * scale) < 0x1p28F, "a region has a corner at ", corner,
              ", which is out of range");
    }
  }

  void check_image(double index) const {
    require(index >= 0 && index < static_cast<double>(image.shape[0]), "a region lies outside the batch of ",
            image.shape[0]);
  }

  /// Calls `pool(region, row, column, output_offset, worker)`.
  void for_each_bin(const RunContext& run, FunctionRef<void(Index, Index, Index, Index, int)> pool) const {
    run.workers.parallel_for(
        count * rows * columns, 8 * static_cast<double>(channels()), [&](Range share, int worker) {
          for (Index bin = share.begin; bin < share.end; ++bin) {
            pool(bin / columns / rows, bin / columns % rows, bin % columns, bin * output_stride, worker);
          }
        });
  }
};

Regions read_regions(OpContext& op, Index box_size, Index rows, Index columns) {
  const Value& input = layer_input(op, 0);
  const Value& boxes = real_input(op, 1);
  require_rank(input, 4, 4);
  require_rank(boxes, 2, 2);
  require_shape(boxes, {boxes.shape[0], box_size});
  require(rows > 0 && columns > 0, "a region cannot have ", rows, " by ", columns, " bins");
  Regions regions{op.input_view(0), boxes.shape[0], rows, columns, op.real("spatial_scale", 1)};
  op.set_output(input.type, {regions.count, regions.channels(), rows, columns});
  if (op.shapes_only()) return regions;
  require(input.count() > 0, "the image is empty");
  regions.output_stride = required_pixel_stride(op.output());
  return regions;
}

struct AxisTap {
  Index offset;
  double weight;
};

/// One side of one bin: two taps for each of its samples that lie in the image.
struct BinSide {
  std::span<const AxisTap> taps;
  Index samples;
};

struct Alignment {
  bool half_pixel;
  Index samples;  ///< along each side of a bin, or 0 for about one in each pixel
};

/// Where a bin begins along one axis, and its size.
std::pair<double, double> bin_extent(Alignment alignment, double low, double high, Index bin, Index bins) {
  const double size =
      (alignment.half_pixel ? high - low : std::max(high - low, 1.0)) / static_cast<double>(bins);
  return {low - (alignment.half_pixel ? 0.5 : 0) + static_cast<double>(bin) * size, size};
}

BinSide sample_side(Alignment alignment, std::pair<double, double> extent, Index size, Index stride,
                    AxisTap* taps) {
  const auto [start, length] = extent;
  const Index samples =
      alignment.samples > 0 ? alignment.samples : std::max<Index>(static_cast<Index>(std::ceil(length)), 0);
  const double step = length / static_cast<double>(std::max<Index>(samples, 1));
  const auto edge = static_cast<double>(size);
  Range visited{0, samples};
  if (alignment.samples == 0 && samples > 1) {  // a huge region costs no more than the image
    visited.begin = std::max<Index>(static_cast<Index>((-2 - start) / step), 0);
    visited.end = std::min(static_cast<Index>((edge + 1 - start) / step) + 1, samples);
  }
  std::size_t count = 0;
  for (Index i = visited.begin; i < visited.end; ++i) {
    const double exact = start + (static_cast<double>(i) + 0.5) * step;
    if (exact < -1 || exact > edge) continue;
    const double x = std::clamp(exact, 0.0, edge - 1);
    const auto low = static_cast<Index>(x);
    const double fraction = x - static_cast<double>(low);
    taps[count++] = {low * stride, 1 - fraction};
    taps[count++] = {std::min(low + 1, size - 1) * stride, fraction};
  }
  return {{taps, count}, samples};
}

/// ONNX takes the maximum of the weighted taps, not of the interpolated samples. A sample outside is zero.
template <class T, class Sum>
void pool_bin(const T* image, const BinSide& rows, const BinSide& columns, bool takes_max, std::span<Sum> y) {
  const auto is_whole = [](const BinSide& side) {
    return side.samples > 0 && std::ssize(side.taps) == 2 * side.samples;
  };
  std::ranges::fill(y, takes_max && is_whole(rows) && is_whole(columns) ? -INFINITY : 0);
  const double share =
      takes_max ? 1
                : 1 / std::max(static_cast<double>(rows.samples) * static_cast<double>(columns.samples), 1.0);
  for (const AxisTap& row : rows.taps) {
    for (const AxisTap& column : columns.taps) {
      const T* x = image + row.offset + column.offset;
      const auto weight = static_cast<Sum>(row.weight * column.weight * share);
      if (takes_max) {
        for (Sum& value : y) value = std::max(value, weight * *x++);
      } else {
        for (Sum& value : y) value += weight * *x++;
      }
    }
  }
}

template <class T>
Kernel align_regions(OpContext& op, const Regions& regions, Alignment alignment, bool takes_max) {
  constexpr std::size_t longest_float_sum = 256;
  // Without a sampling ratio, samples lie more than half a pixel apart.
  const auto most_taps = [&](std::size_t axis) {
    return 2 * std::max(alignment.samples, 2 * regions.image.shape[axis] + 4);
  };
  return [=, row_taps = Scratch<AxisTap>(op, most_taps(2)), column_taps = Scratch<AxisTap>(op, most_taps(3)),
          wide_sums = Scratch<double>(op, regions.channels()), box_source = Source<T>(op, 1),
          image_source = Source<std::int64_t>(op, 2)](const RunContext& run) {
    const T* boxes = box_source.read(run);
    const std::int64_t* images = image_source.read(run);
    for (Index i = 0; i < regions.count; ++i) {
      regions.check_box(boxes + 4 * i);
      regions.check_image(static_cast<double>(images[i]));
    }
    const View& image = regions.image;
    regions.for_each_bin(run, [&](Index region, Index row, Index column, Index output, int worker) {
      const auto side = [&](std::size_t axis, Index bin, Index bins, const Scratch<AxisTap>& taps) {
        const T* low = boxes + 4 * region + (3 - axis);
        return sample_side(alignment,
                           bin_extent(alignment, low[0] * regions.scale, low[2] * regions.scale, bin, bins),
                           image.shape[axis], image.strides[axis], taps.data(run, worker));
      };
      const BinSide rows = side(2, row, regions.rows, row_taps);
      const BinSide columns = side(3, column, regions.columns, column_taps);
      const T* x = run.input<T>(0) + images[region] * image.strides[0];
      const std::span y(run.output<T>() + output, static_cast<std::size_t>(regions.channels()));
      if (rows.taps.size() * columns.taps.size() <= longest_float_sum)
        return pool_bin(x, rows, columns, takes_max, y);
      const std::span sums(wide_sums.data(run, worker), y.size());
      pool_bin(x, rows, columns, takes_max, sums);
      std::ranges::transform(sums, y.begin(), [](double sum) { return static_cast<T>(sum); });
    });
  };
}

/// The whole pixels that a bin touches.
Range bin_pixels(double low, double high, Index bin, Index bins, Index size) {
  const std::int64_t first = std::llround(low);
  const std::int64_t length = std::max<std::int64_t>(std::llround(high) - first + 1, 1);
  const auto inside = [&](std::int64_t x) {
    return static_cast<Index>(std::clamp<std::int64_t>(first + x, 0, size));
  };
  return {inside(bin * length / bins), inside(((bin + 1) * length + bins - 1) / bins)};
}

void max_of_pixels(const RunContext& run, const View& image, const float* x, Index rows, Index columns,
                   float* y) {
  const Index channels = image.shape[1];
  run.kernels.pool({PoolOp::max, x, 0, rows, columns, image.strides[2], image.strides[3]},
                   {y, channels, 1, channels});
}

void max_of_pixels(const RunContext&, const View& image, const double* x, Index rows, Index columns,
                   double* y) {
  std::copy_n(x, image.shape[1], y);
  for (Index i = 1; i < rows * columns; ++i) {
    const double* pixel = x + i / columns * image.strides[2] + i % columns * image.strides[3];
    std::transform(y, y + image.shape[1], pixel, y, larger);
  }
}

template <class T>
Kernel pool_regions(OpContext& op, const Regions& regions) {
  return [=, source = Source<T>(op, 1)](const RunContext& run) {
    const T* boxes = source.read(run);
    for (Index i = 0; i < regions.count; ++i) {
      regions.check_image(boxes[5 * i]);
      regions.check_box(boxes + 5 * i + 1);
    }
    const Strides& strides = regions.image.strides;
    regions.for_each_bin(run, [&](Index region, Index row, Index column, Index output, int) {
      const auto corner = [&](Index i) { return boxes[5 * region + i] * regions.scale; };
      const Range y = bin_pixels(corner(2), corner(4), row, regions.rows, regions.image.shape[2]);
      const Range x = bin_pixels(corner(1), corner(3), column, regions.columns, regions.image.shape[3]);
      if (y.size() == 0 || x.size() == 0) {
        std::fill_n(run.output<T>() + output, regions.channels(), T{});
        return;
      }
      const Index first =
          static_cast<Index>(boxes[5 * region]) * strides[0] + y.begin * strides[2] + x.begin * strides[3];
      max_of_pixels(run, regions.image, run.input<T>(0) + first, y.size(), x.size(),
                    run.output<T>() + output);
    });
  };
}

}  // namespace

Kernel roi_align(OpContext& op) {
  constexpr Index most_samples = 1024;
  const bool takes_max = op.choice("mode", {"avg", "max"}) == "max";
  const Alignment alignment{
      op.opset() >= 16 &&
          op.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel",
      std::max<Index>(op.integer("sampling_ratio", 0), 0)};
  require(alignment.samples <= most_samples, "attribute 'sampling_ratio' cannot exceed ", most_samples);
  const Regions regions = read_regions(op, 4, op.integer("output_height", 1), op.integer("output_width", 1));
  require_shape(index_input(op, 2), {regions.count});
  if (op.shapes_only()) return {};

  return (in_float64(op) ? align_regions<double> : align_regions<float>)(op, regions, alignment, takes_max);
}

Kernel max_roi_pool(OpContext& op) {
  const std::vector<Index> bins = op.integers("pooled_shape").value_or(std::vector<Index>{});
  require(bins.size() == 2, "attribute 'pooled_shape' must have 2 entries");
  const Regions regions = read_regions(op, 5, bins[0], bins[1]);
  if (op.shapes_only()) return {};

  return in_float64(op) ? pool_regions<double>(op, regions) : pool_regions<float>(op, regions);
}

}  // namespace tilefold::ops
