#include "ops/engines/resample.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <utility>

#include "ops/engines/convert.hpp"

namespace tilefold {
namespace {

/// What an axis of an image is, where the kernel computes regions.
enum class Role : std::uint8_t { other, images, rows, columns };

struct Axis {
  Index input_size = 1;
  Index output_size = 1;
  Index input_stride = 0;
  Index output_stride = 0;
  AxisMap map{};
  Role role = Role::other;
  std::vector<float> weights{map.weights.begin(), map.weights.end()};

  /// Its outputs within a region.
  [[nodiscard]] Range outputs(const Region& region) const {
    if (region.band && role == Role::images) return {region.band->image, region.band->image + 1};
    return region.band && role == Role::rows ? region.band->rows : Range{0, output_size};
  }
  [[nodiscard]] Index position(Index output, Index tap = 0) const {
    return map.positions.empty() ? output : map.positions[static_cast<std::size_t>(output * map.taps + tap)];
  }
  [[nodiscard]] float weight(Index output, Index tap) const {
    return weights.empty() ? 1 : weights[static_cast<std::size_t>(output * map.taps + tap)];
  }
};

AxisFootprint footprint_of(const AxisMap& map, Index inputs, Index outputs) {
  if (map.positions.empty()) return {inputs, outputs};
  return AxisFootprint::tabulated(inputs, outputs, [&](Index output) {
    const auto taps = std::span(map.positions).subspan(output * map.taps, map.taps);
    return taps[0] == AxisMap::outside ? Range{} : Range{std::ranges::min(taps), std::ranges::max(taps) + 1};
  });
}

/// Whether each line can lie within one row, as regions need, without becoming shorter.
bool suits_regions(const Value& output, const std::vector<AxisMap>& maps) {
  if (output.rank() != 4 || !maps[0].positions.empty()) return false;
  return pixel_stride(output) || (is_planar(output) && !maps[3].positions.empty());
}

/// Works a line at a time. A line runs along the innermost mapped axis, and each of its pixels is a
/// contiguous run of elements: the channels, where they are last.
class Resampler {
 public:
  Resampler(const Value& input, const Value& output, std::vector<AxisMap> maps, Tensor fill, bool by_regions)
      : fill_(std::move(fill)) {
    constexpr Role roles[] = {Role::images, Role::other, Role::rows, Role::columns};
    for (const std::size_t axis : order_of(output)) {
      if (output.shape[axis] == 1 && maps[axis].positions.empty()) continue;
      interpolates_ = interpolates_ || !maps[axis].weights.empty();
      outer_.push_back({input.shape[axis], output.shape[axis], input.strides[axis], output.strides[axis],
                        std::move(maps[axis]), by_regions ? roles[axis] : Role::other});
    }
    const auto fits_in_line = [](const Axis& axis) {
      return axis.role != Role::images && axis.role != Role::rows;
    };
    const auto extends_run = [&](const Axis& axis) {
      return fits_in_line(axis) && axis.map.positions.empty() && axis.input_stride == run_ &&
             axis.output_stride == run_;
    };
    for (; !outer_.empty() && extends_run(outer_.back()); outer_.pop_back())
      run_ *= outer_.back().output_size;
    if (!outer_.empty() && fits_in_line(outer_.back())) {
      along_ = std::move(outer_.back());
      outer_.pop_back();
    }
    for (const Axis& axis : outer_) sources_ = checked_product({sources_, axis.map.taps});
    if (along_.role == Role::columns) height_ = output.height();
    most_taps_ = static_cast<std::size_t>(std::max(sources_, along_.map.taps));
  }

  [[nodiscard]] std::size_t scratch_bytes() const {
    if (!interpolates_) return 0;
    return most_taps_ * (sizeof(float*) + sizeof(float)) +
           static_cast<std::size_t>(along_.input_size * run_) * sizeof(float);
  }

  void operator()(const RunContext& run) const {
    const auto cycles = static_cast<double>(along_.output_size) * (4 + static_cast<double>(run_) / 2);
    const std::size_t width = fill_.bytes().size();
    Index lines = 1;
    for (const Axis& axis : outer_) lines *= axis.outputs(run.region).size();
    run.workers.parallel_for(lines, cycles, [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        const Line line = locate(run.region, index);
        const bool blends = interpolates_ && !line.outside;
        if (blends) blend_lines(run, worker, index);
        const bool marked = run.region.marks != nullptr && height_ > 0;
        const std::uint8_t* marks = marked ? run.region.marks + line.row * along_.output_size : nullptr;
        for_each_marked_run(marks, {0, along_.output_size}, [&](Range xs) {
          if (blends) return blend_along(run, worker, line, xs);
          switch (width) {
            case 1: return select<1>(run, line, xs);
            case 2: return select<2>(run, line, xs);
            case 4: return select<4>(run, line, xs);
            default: return select<8>(run, line, xs);
          }
        });
      }
    });
  }

 private:
  struct Line {
    Index input = 0;
    Index output = 0;
    float weight = 1;
    bool outside = false;
    Index row = 0;  ///< counted through all images
  };

  /// An output line, and one of the input lines that it blends.
  [[nodiscard]] Line locate(const Region& region, Index index, Index source = 0) const {
    Line line;
    for (const Axis& axis : std::views::reverse(outer_)) {
      const Range outputs = axis.outputs(region);
      const Index output = outputs.begin + index % outputs.size();
      if (axis.role != Role::other) line.row += axis.role == Role::images ? output * height_ : output;
      const Index tap = source % axis.map.taps;
      line.input += axis.position(output, tap) * axis.input_stride;
      line.output += output * axis.output_stride;
      line.weight *= axis.weight(output, tap);
      line.outside = line.outside || axis.position(output) == AxisMap::outside;
      index /= outputs.size();
      source /= axis.map.taps;
    }
    return line;
  }

  template <std::size_t width>
  void select(const RunContext& run, const Line& line, Range xs) const {
    std::byte* output = run.output_at<std::byte>(line.output, width);
    const std::byte* input = line.outside ? nullptr : run.input_at<std::byte>(0, line.input, width);
    for (Index x = xs.begin; x < xs.end; ++x) {
      std::byte* to = element_at(output, x * along_.output_stride, width);
      const Index position = along_.position(x);
      if (line.outside || position == AxisMap::outside) {
        for (Index i = 0; i < run_; ++i) std::memcpy(element_at(to, i, width), fill_.bytes().data(), width);
        continue;
      }
      const std::byte* from = element_at(input, position * along_.input_stride, width);
      if (run_ == 1) {
        std::memcpy(to, from, width);  // inlined, as its size is constant
      } else {
        std::memcpy(to, from, static_cast<std::size_t>(run_) * width);
      }
    }
  }

  /// A worker's scratch: the operands of a blend, and then one line.
  struct Blend {
    const float** rows;
    float* weights;
    float* line;
  };

  [[nodiscard]] Blend scratch(const RunContext& run, int worker) const {
    const auto** rows = run.workers.scratch<const float*>(worker);
    auto* weights = reinterpret_cast<float*>(rows + most_taps_);
    return {rows, weights, weights + most_taps_};
  }

  /// Interpolation first blends whole input lines into one, in the scratch.
  void blend_lines(const RunContext& run, int worker, Index index) const {
    const auto [rows, weights, blended] = scratch(run, worker);
    for (Index source = 0; source < sources_; ++source) {
      const Line from = locate(run.region, index, source);
      rows[source] = run.input_at(0, from.input);
      weights[source] = from.weight;
    }
    const Index pixels_at_once = along_.input_stride == run_ ? along_.input_size : 1;
    for (Index x = 0; x < along_.input_size; x += pixels_at_once) {
      for (Index source = 0; x > 0 && source < sources_; ++source) rows[source] += along_.input_stride;
      run.kernels.blend(rows, weights, sources_, blended + x * run_, pixels_at_once * run_);
    }
  }

  /// It then blends the pixels along that line.
  void blend_along(const RunContext& run, int worker, const Line& line, Range xs) const {
    const auto [rows, weights, blended] = scratch(run, worker);
    float* output = run.output_at(line.output);
    const Index taps = along_.map.taps;
    for (Index x = xs.begin; x < xs.end; ++x) {
      float* to = output + x * along_.output_stride;
      if (along_.position(x) == AxisMap::outside) {
        std::fill_n(to, run_, fill_.values<float>()[0]);
      } else if (run_ == 1) {
        float sum = 0;
        for (Index tap = 0; tap < taps; ++tap)
          sum += along_.weight(x, tap) * blended[along_.position(x, tap)];
        *to = sum;
      } else {
        for (Index tap = 0; tap < taps; ++tap) {
          rows[tap] = blended + along_.position(x, tap) * run_;
          weights[tap] = along_.weight(x, tap);
        }
        run.kernels.blend(rows, weights, taps, to, run_);
      }
    }
  }

  Tensor fill_;
  std::vector<Axis> outer_;
  Axis along_;
  Index run_ = 1;
  Index height_ = 0;  ///< 0 unless each line is a row of pixels, to which marks can apply
  Index sources_ = 1;
  std::size_t most_taps_ = 1;
  bool interpolates_ = false;
};

}  // namespace

Kernel resample(OpContext& op, std::vector<AxisMap> maps, const Tensor& fill) {
  const Shape& from = op.input(0).shape;
  const Shape& to = op.output().shape;
  const bool by_regions = suits_regions(op.output(), maps);
  if (by_regions)
    op.set_footprint(0,
                     {to[0], footprint_of(maps[2], from[2], to[2]), footprint_of(maps[3], from[3], to[3])});
  Resampler kernel(op.input(0), op.output(), std::move(maps), fill, by_regions);
  op.info.scratch_bytes = kernel.scratch_bytes();
  return kernel;
}

}  // namespace tilefold
