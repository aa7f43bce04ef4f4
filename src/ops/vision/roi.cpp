// Operators that pool regions of interest into bins, on channels-last images.
#include <algorithm>
#include <cmath>

#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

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
  void check_box(const float* corners) const {
    for (const float corner : std::span(corners, 4)) {
      require(std::abs(corner * scale) < 0x1p28F, "a region has a corner at ", corner,
              ", which is out of range");
    }
  }

  void check_image(double index) const {
    require(index >= 0 && index < static_cast<double>(image.shape[0]), "a region lies outside the batch of ",
            image.shape[0]);
  }

  /// Calls `pool(region, row, column, output, worker)`.
  void for_each_bin(const RunContext& run, FunctionRef<void(Index, Index, Index, float*, int)> pool) const {
    run.workers.parallel_for(count * rows * columns, 8 * static_cast<double>(channels()),
                             [&](Range share, int worker) {
                               for (Index bin = share.begin; bin < share.end; ++bin) {
                                 pool(bin / columns / rows, bin / columns % rows, bin % columns,
                                      run.output() + bin * output_stride, worker);
                               }
                             });
  }
};

Regions read_regions(OpContext& op, Index box_size, Index rows, Index columns) {
  const Value& input = op.float_input(0);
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

struct Tap {
  Index offset;
  float weight;
};

/// One side of one bin: two taps for each of its samples that lie in the image.
struct Side {
  std::span<const Tap> taps;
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

Side sample_side(Alignment alignment, std::pair<double, double> extent, Index size, Index stride, Tap* taps) {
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
    const auto fraction = static_cast<float>(x - static_cast<double>(low));
    taps[count++] = {low * stride, 1 - fraction};
    taps[count++] = {std::min(low + 1, size - 1) * stride, fraction};
  }
  return {{taps, count}, samples};
}

/// ONNX takes the maximum of the weighted taps, not of the interpolated samples. A sample outside is zero.
void pool_bin(const float* image, const Side& rows, const Side& columns, bool takes_max, std::span<float> y) {
  const auto is_whole = [](const Side& side) {
    return side.samples > 0 && std::ssize(side.taps) == 2 * side.samples;
  };
  std::ranges::fill(y, takes_max && is_whole(rows) && is_whole(columns) ? -INFINITY : 0);
  const float samples =
      takes_max ? 1 : static_cast<float>(rows.samples) * static_cast<float>(columns.samples);
  for (const Tap& row : rows.taps) {
    for (const Tap& column : columns.taps) {
      const float* x = image + row.offset + column.offset;
      const float weight = row.weight * column.weight / samples;
      if (takes_max) {
        for (float& value : y) value = std::max(value, weight * *x++);
      } else {
        for (float& value : y) value += weight * *x++;
      }
    }
  }
}

/// The whole pixels that a bin touches.
Range bin_pixels(float low, float high, Index bin, Index bins, Index size) {
  const std::int64_t first = std::llround(low);
  const std::int64_t length = std::max<std::int64_t>(std::llround(high) - first + 1, 1);
  const auto inside = [&](std::int64_t x) {
    return static_cast<Index>(std::clamp<std::int64_t>(first + x, 0, size));
  };
  return {inside(bin * length / bins), inside(((bin + 1) * length + bins - 1) / bins)};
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

  // Without a sampling ratio, samples lie more than half a pixel apart.
  const auto most_taps = [&](std::size_t axis) {
    return 2 * std::max(alignment.samples, 2 * regions.image.shape[axis] + 4);
  };
  return [=, row_taps = Scratch<Tap>(op, most_taps(2)), column_taps = Scratch<Tap>(op, most_taps(3)),
          box_source = Source<float>(op, 1),
          image_source = Source<std::int64_t>(op, 2)](const RunContext& run) {
    const float* boxes = box_source.read(run);
    const std::int64_t* images = image_source.read(run);
    for (Index i = 0; i < regions.count; ++i) {
      regions.check_box(boxes + 4 * i);
      regions.check_image(static_cast<double>(images[i]));
    }
    const View& image = regions.image;
    regions.for_each_bin(run, [&](Index region, Index row, Index column, float* y, int worker) {
      const auto side = [&](std::size_t axis, Index bin, Index bins, const Scratch<Tap>& taps) {
        const float* low = boxes + 4 * region + (3 - axis);
        return sample_side(alignment,
                           bin_extent(alignment, low[0] * regions.scale, low[2] * regions.scale, bin, bins),
                           image.shape[axis], image.strides[axis], taps.data(run, worker));
      };
      pool_bin(run.input(0) + images[region] * image.strides[0], side(2, row, regions.rows, row_taps),
               side(3, column, regions.columns, column_taps), takes_max,
               {y, static_cast<std::size_t>(regions.channels())});
    });
  };
}

Kernel max_roi_pool(OpContext& op) {
  const std::vector<Index> bins = op.integers("pooled_shape").value_or(std::vector<Index>{});
  require(bins.size() == 2, "attribute 'pooled_shape' must have 2 entries");
  const Regions regions = read_regions(op, 5, bins[0], bins[1]);
  if (op.shapes_only()) return {};

  return [=, source = Source<float>(op, 1)](const RunContext& run) {
    const float* boxes = source.read(run);
    for (Index i = 0; i < regions.count; ++i) {
      regions.check_image(boxes[5 * i]);
      regions.check_box(boxes + 5 * i + 1);
    }
    const Strides& strides = regions.image.strides;
    regions.for_each_bin(run, [&](Index region, Index row, Index column, float* output, int) {
      const auto corner = [&](Index i) { return boxes[5 * region + i] * regions.scale; };
      const Range y = bin_pixels(corner(2), corner(4), row, regions.rows, regions.image.shape[2]);
      const Range x = bin_pixels(corner(1), corner(3), column, regions.columns, regions.image.shape[3]);
      if (y.size() == 0 || x.size() == 0) {
        std::fill_n(output, regions.channels(), 0.0F);
        return;
      }
      const Index first =
          static_cast<Index>(boxes[5 * region]) * strides[0] + y.begin * strides[2] + x.begin * strides[3];
      run.kernels.pool({PoolOp::max, run.input(0) + first, 0, y.size(), x.size(), strides[2], strides[3]},
                       {output, regions.channels(), 1, regions.channels()});
    });
  };
}

}  // namespace tilefold::ops
